//! Rows that are in order already, or in its exact reverse.

use super::{Ranker, SHORTEST_READ, tiny};
use crate::cpu::keys::Keying;
use crate::cpu::parallel::MIN_TASK;
use crate::cpu::simd::vectorised;
use crate::cpu::word::{Key, Word};

/// Neighbours that are compared first. One shuffled row in 60 passes that.
const GLANCE: usize = 4;
/// Neighbours that are compared at once.
const BLOCK: usize = 32;

impl<K: Key> Ranker<K> {
    /// Whether the keys always fall or never do, and then writes the positions from rank `first` on.
    pub(super) fn follow_trend<W: Word<Key = K>>(
        &self,
        keying: Keying<K>,
        row: &[W],
        first: usize,
        positions: &mut [u32],
    ) -> bool {
        if row.len() <= tiny::LONGEST {
            return false;
        }
        let falls = |&at: &usize| keying.key(row[at]) > keying.key(row[at + 1]);
        let falling = match (0..GLANCE).filter(falls).count() {
            0 => false,
            GLANCE => true,
            _ => return false,
        };
        let head = row.len().min(MIN_TASK);
        let rest =
            |at, part: &[W]| holds(keying, &row[head - 1 + at..head + at + part.len()], falling);
        let follows = holds(keying, &row[..head], falling)
            && self.reduce_parts(&row[head..], SHORTEST_READ, rest, |a, b| a && b);
        if follows {
            self.fill_parts(positions, MIN_TASK, |at, part| {
                for (rank, position) in (first + at..).zip(part) {
                    *position = if falling { row.len() - 1 - rank } else { rank } as u32;
                }
            });
        }
        follows
    }
}

#[inline(never)]
fn holds<W: Word>(keying: Keying<W::Key>, elements: &[W], falling: bool) -> bool {
    vectorised(
        #[inline(always)]
        move || {
            let follows = |(&a, &b): (&W, &W)| (keying.key(a) > keying.key(b)) == falling;
            let (blocks, nexts) =
                (elements.as_chunks::<BLOCK>().0, elements[1..].as_chunks::<BLOCK>());
            for (block, next) in blocks.iter().zip(nexts.0) {
                let mut broken = 0;
                for lane in 0..BLOCK {
                    broken |= u32::from(!follows((&block[lane], &next[lane])));
                }
                if broken != 0 {
                    return false;
                }
            }
            elements[nexts.0.len() * BLOCK..].iter().zip(nexts.1).all(follows)
        },
    )
}
