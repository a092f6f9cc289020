//! Gradients, against those on the reference backend.

use burn::prelude::*;
use burn_extra_ops::prelude::*;

use super::draw::Draw;
use crate::gradients::{Arrival, compare_with_reference};
use crate::quantile::INTERPOLATIONS;

pub fn gradients(draw: &mut Draw) {
    let (shape @ [batch, rows, columns], dim) = draw.rows(1);
    let (family, choice) = (draw.below(4), draw.below(4));
    if draw.note((family, choice)).0 == 0 {
        let alpha = draw.one_of(&[1.0, -0.5]);
        let vectors = [rows, columns].map(|len| draw.tensor("uniform", [len], 0));
        return compare(draw, vectors, |[u, v]| {
            Tensor::<2>::zeros([rows, 1], (&u.device(), u.dtype())).addr(u, v, 0, alpha)
        });
    }
    if shape.contains(&0) {
        return;
    }
    let pattern = match (family, choice) {
        (1, _) => draw.ordinary_pattern(),
        (2, 0 | 1) => "nans".into(),
        _ => "normal".into(),
    };
    let x = [draw.tensor(&pattern, shape, dim)];
    match family {
        1 => {
            let qs = Vec::from_iter((0..1 + draw.below(5)).map(|_| draw.share()));
            let way = draw.one_of(&INTERPOLATIONS);
            compare(draw, x, |[x]| x.quantile(&qs, dim, way));
        }
        2 => compare(draw, x, |[x]| match choice {
            0 => x.nansum(dim),
            1 => x.nanmean(dim),
            2 => x.moments(dim, 0).0,
            _ => x.moments(dim, 0).1,
        }),
        // P has this many rows and columns.
        _ if batch * rows * rows > 4 * draw.room => compare(draw, x, |[x]| x.prefix_sum(dim)),
        _ => compare(draw, x, |[x]| {
            let pivots = Tensor::<2, Int>::full([batch, rows.min(columns)], 1, &x.device());
            let (_, l, u) = x.lu_unpack(pivots).expect("pivots in range");
            if choice < 2 { l } else { u }
        }),
    }
}

fn compare<const N: usize, const D: usize, const R: usize>(
    draw: &mut Draw,
    inputs: [Tensor<D>; N],
    op: impl Fn([Tensor<D>; N]) -> Tensor<R>,
) {
    let arrival = Arrival { swapped: [draw.below(R), R - 1], seed: draw.seed() };
    compare_with_reference(inputs, draw.note(arrival), op);
}
