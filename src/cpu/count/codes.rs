//! Small numbers that order elements whose keys lie close together.

use crate::cpu::keys::{ascending, key, vectorised_for_class};
use crate::cpu::parallel::{share, task_len};
use crate::cpu::squeeze::Survey;
use crate::cpu::word::Word;
use crate::order::Format;

/// A code is a key's distance from the least one, without the low bits that all keys share.
/// Unlike a squeeze it can be undone, and it knows the keys that it does not cover.
#[derive(Clone, Copy)]
pub(super) struct Codes {
    pub format: Format,
    pub least: u64,
    pub greatest: u64,
    shift: u32,
}

impl Codes {
    /// Reads all of `lists`, and gives `None` if they are empty.
    pub fn survey<W: Word>(lists: &[&[W]], format: Format, shared: bool) -> Option<Self> {
        let survey = |part: &[W]| {
            let mut survey = None;
            vectorised_for_class::<W>(
                format,
                #[inline(always)]
                |format| survey = Some(Survey::inlined(ascending::<W>(format), part)),
            );
            survey
        };
        let parts = lists.iter().flat_map(|list| {
            share(list.chunks(if shared { task_len(list.len(), 1) } else { usize::MAX }), survey)
        });
        let survey = parts.flatten().reduce(Survey::join)?;
        let [least, greatest] = [survey.least, survey.greatest].map(Word::widen);
        Some(Self { format, least, greatest, shift: survey.shared_bits() })
    }

    /// The number of codes, if it is at most `most`.
    pub fn range(self, most: usize) -> Option<usize> {
        let last = (self.greatest - self.least) >> self.shift;
        (last < most.min(i32::MAX as usize) as u64).then(|| last as usize + 1)
    }

    /// The element of an integer format that has `code`.
    pub fn integer<W: Word>(self, code: usize) -> W {
        // The key of an integer is its own inverse.
        W::wrap(key(W::wrap(self.least + ((code as u64) << self.shift)), self.format))
    }

    /// Writes the code of each of `elements`. One that is not among those surveyed may have none,
    /// and then gets `outside`, the number of codes.
    pub fn load<W: Word>(self, elements: &[W], codes: &mut [u32], outside: u32) {
        vectorised_for_class::<W>(
            self.format,
            #[inline(always)]
            move |format| {
                for (code, &element) in codes.iter_mut().zip(elements) {
                    let distance = key(element, format).wrapping_sub(self.least);
                    // Stray low bits come out on top.
                    *code = distance.rotate_right(self.shift).min(outside.into()) as u32;
                }
            },
        );
    }
}
