//! The stable sort of a row. A long one is first spread over buckets, in the outputs themselves, and
//! each bucket is then a tile.

use super::bins::Binning;
use super::spread::Bucket;
use super::{Ranker, gather, tile};
use crate::cpu::buffer::room;
use crate::cpu::keys::Keying;
use crate::cpu::parallel::{MIN_TASK, share, task_len};
use crate::cpu::word::{Key, Word};

impl<K: Key> Ranker<K> {
    /// The positions of a row that fits a tile, in stable order.
    pub(super) fn order<W: Word<Key = K>>(&mut self, keying: Keying<K>, row: &[W]) -> &[u32] {
        self.tile.order(keying.load(row, &mut self.keys), &keying)
    }

    pub(super) fn sort<W: Word<Key = K>>(
        &mut self,
        keying: Keying<K>,
        row: &[W],
        values: &mut [W],
        indices: &mut [u32],
    ) {
        if self.follow_trend(keying, row, 0, indices) {
            return self.gather(values, row, indices);
        }
        if row.len() <= tile::LONGEST {
            indices.copy_from_slice(self.order(keying, row));
            return gather(values, row, indices);
        }
        let binning = Binning::coarse(keying, self.squeeze(keying, row), row.len()).fitted(row);
        self.spread_and_sort(binning, row, None, (values, indices));
    }

    /// The elements' indices are their `origins`, or else their positions.
    fn spread_and_sort<W: Word<Key = K>>(
        &mut self,
        binning: Binning<K>,
        row: &[W],
        origins: Option<&[u32]>,
        outputs: Bucket<W>,
    ) {
        let (keying, mut buckets) = (binning.keying, self.spread(binning, row, origins, outputs));
        if self.split {
            // A bucket that outweighs a task is left to be shared itself.
            let task = task_len(row.len(), 1).max(tile::LONGEST);
            let mut light = Vec::from_iter(buckets.extract_if(.., |bucket| bucket.0.len() <= task));
            let together = (task * light.len() / row.len()).max(1);
            share(light.chunks_mut(together), |buckets| {
                Self::new(false).sort_buckets(keying, buckets)
            });
        }
        self.sort_buckets(keying, &mut buckets);
    }

    fn sort_buckets<W: Word<Key = K>>(&mut self, keying: Keying<K>, buckets: &mut [Bucket<W>]) {
        let (mut row, mut origins) = Default::default();
        for (values, indices) in buckets {
            let squeeze = (values.len() > tile::LONGEST).then(|| self.squeeze(keying, values));
            // A mask or a frequent value fills a bucket that is sorted already.
            if squeeze.is_some_and(|squeeze| squeeze.largest == 0) {
                continue;
            }
            let (row, origins) = (room(&mut row, values.len()), room(&mut origins, values.len()));
            self.fill_parts(row, MIN_TASK, |first, part| copy_from(part, &values[first..]));
            self.fill_parts(origins, MIN_TASK, |first, part| copy_from(part, &indices[first..]));
            if let Some(squeeze) = squeeze {
                let binning = Binning::coarse(keying, squeeze, row.len());
                self.spread_and_sort(binning, row, Some(origins), (values, indices));
                continue;
            }
            let order = self.tile.order_close(keying.load(row, &mut self.keys), &keying);
            for ((value, index), &position) in values.iter_mut().zip(&mut **indices).zip(order) {
                (*value, *index) = (row[position as usize], origins[position as usize]);
            }
        }
    }
}

fn copy_from<T: Copy>(part: &mut [T], source: &[T]) {
    part.copy_from_slice(&source[..part.len()]);
}
