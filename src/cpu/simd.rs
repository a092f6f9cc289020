//! The choice of vector instructions, made at run time.

use fearless_simd::{Level, dispatch};

#[cfg(feature = "testing")]
pub use forced::{force_simd_level, simd_levels};

/// The widest vectors that the processor has.
#[inline]
pub(super) fn level() -> Level {
    #[cfg(feature = "testing")]
    if let Some(level) = forced::level() {
        return level;
    }
    Level::new()
}

/// Lets the compiler use those vectors for `work`, which must be inlined to gain them.
#[inline(always)]
pub(super) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(level(), _ => work())
}

#[cfg(feature = "testing")]
mod forced {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use fearless_simd::Level;

    static LEVELS: LazyLock<Vec<(&str, Level)>> = LazyLock::new(|| {
        let best = Level::new();
        let levels = [
            #[cfg(target_arch = "x86_64")]
            ("avx512", best.as_avx512().map(Level::Avx512)),
            #[cfg(target_arch = "x86_64")]
            ("avx2", best.as_avx2().map(Level::Avx2)),
            #[cfg(target_arch = "x86_64")]
            ("sse4", best.as_sse4_2().map(Level::Sse4_2)),
            ("baseline", Some(Level::baseline())),
        ];
        levels.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
    });
    static FORCED: AtomicUsize = AtomicUsize::new(usize::MAX);

    /// The levels that this processor can run, widest first.
    pub fn simd_levels() -> impl Iterator<Item = &'static str> {
        LEVELS.iter().map(|&(name, _)| name)
    }

    /// Makes the whole process use one of [`simd_levels`], or the widest again.
    pub fn force_simd_level(name: Option<&str>) {
        let place = |name| simd_levels().position(|other| other == name).expect("a level here");
        FORCED.store(name.map_or(usize::MAX, place), Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn level() -> Option<Level> {
        let forced = FORCED.load(Ordering::Relaxed);
        (forced != usize::MAX).then(|| LEVELS[forced].1)
    }
}
