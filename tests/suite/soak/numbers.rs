//! Cases of the reductions, the scans and the search.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::reference;

use super::draw::Draw;
use crate::harness::*;
use crate::numeric::{reduce, reducer, scan, search};

pub fn aminmax(draw: &mut Draw) {
    fn check<K: Basic + 'static>(draw: &mut Draw) {
        let ((shape, dim), pattern) = (draw.rows(1), draw.pattern());
        let x = draw.tensor::<3, K>(&pattern, shape, dim);
        if !draw.one_in(3) {
            return reduce::extremes(x, dim);
        }
        let (want, (min, max)) =
            (reference::aminmax(&x.to_data(), dim, DType::I32), x.aminmax(dim));
        assert_same(&min.into_data(), &want[0], "the minimum alone");
        assert_same(&max.into_data(), &want[1], "the maximum alone");
    }
    with_kind!(draw.dtype, check(draw));
}

pub fn statistics(draw: &mut Draw) {
    if draw.one_in(8) {
        let ((shape, dim), threshold) = (draw.rows(1), draw.one_of(&[-1.0, 0.25, 1.5]));
        return reducer::check_medley(draw.tensor("normal", shape, dim), dim, threshold);
    }
    let ((shape, dim), pattern, correction) =
        (draw.rows(0), draw.ordinary_pattern(), draw.below(3));
    reduce::corrected_statistics(draw.tensor(&pattern, shape, dim), dim, draw.note(correction));
}

pub fn scan(draw: &mut Draw) {
    let (shape, dim) = draw.rows(0);
    // Sums of small whole numbers are exact up to 2^24.
    let is_short = shape[dim] <= 1 << 21 && !shape.contains(&0);
    match draw.below(4) {
        _ if !draw.dtype.is_float() => {
            let pattern = draw.pattern();
            scan::check::<Int>(draw.tensor(&pattern, shape, dim), dim);
        }
        0 if draw.dtype == DType::F32 && is_short => scan::gradient(&draw.device, shape, dim),
        1 | 2 if is_short => scan::check::<Float>(draw.tensor("ids:4", shape, dim), dim),
        _ => {
            let pattern = draw.one_of(&["normal", "normal", "nans", "masked"]);
            scan::check_rounded(draw.tensor(pattern, shape, dim), dim, draw.one_in(2));
        }
    }
}

pub fn search(draw: &mut Draw) {
    fn check<K: Basic + 'static>(draw: &mut Draw) {
        let [len, count] = [(); 2].map(|()| draw.length_or_none(draw.room + 1));
        let rows = draw.length_or_none(draw.room / len.max(count).max(1) + 1);
        let (sorted_rows, pattern) = (if draw.one_in(3) { 1 } else { rows }, draw.pattern());
        let sorted = search::with_sorted_rows(&draw.data(&pattern, &[sorted_rows, len], 1));
        let pattern = if draw.one_in(4) { draw.pattern() } else { pattern };
        search::compare::<2, 2, K>(draw.tensor_of(sorted), draw.tensor(&pattern, [rows, count], 1));
    }
    with_kind!(draw.dtype, check(draw));
}
