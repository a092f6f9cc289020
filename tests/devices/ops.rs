//! A remote device gives the bits that the server's own device does.

use burn::prelude::*;
use burn::tensor::{DType, IntDType};
use burn_extra_ops::prelude::*;
use burn_extra_ops::reducer::{Entry, Real, Reducer, Uint};

use crate::exactly;
use crate::server::Server;

/// The data of each tensor, beside the code that made it.
macro_rules! results {
    ($($tensor:expr),* $(,)?) => { vec![$((stringify!($tensor), $tensor.into_data())),*] };
}
type Results = Vec<(&'static str, TensorData)>;

/// Later rounds replay the graphs that the server has cached, with other data and parameters.
fn compare(backend: &str, run: fn(&Device, usize) -> Results) {
    let server = Server::start(backend);
    for round in 0..3 {
        let (remote, local) = (run(&server.device(0), round), run(&Device::flex(), round));
        for ((code, remote), (_, local)) in remote.into_iter().zip(local) {
            assert_eq!(exactly(remote), exactly(local), "{code}, in round {round}");
        }
    }
}

fn matrix(device: &Device, round: usize) -> Tensor<2> {
    let values = (0..36).map(|at| ((at * at + at / 6 * round + at / 7) % 11) as f32 - 4.0);
    Tensor::from_data(TensorData::new(values.collect(), [6, 6]), device)
}

fn ids(ids: &[i32], device: &Device) -> Tensor<1, Int> {
    Tensor::from_ints(ids, device)
}

struct CountAbove(f64);

impl Reducer for CountAbove {
    type Accumulator = Uint;
    type Output = Real;

    fn start(&self) -> Uint {
        0.into()
    }

    fn fold(&self, count: Uint, entry: Entry) -> Uint {
        entry.value.greater(self.0).select(count + 1, count)
    }

    fn combine(&self, a: Uint, b: Uint) -> Uint {
        a + b
    }

    fn project(&self, count: Uint, len: Uint) -> Real {
        count.real() / len.real()
    }
}

pub fn every_op() {
    compare("flex", |device, round| {
        let (a, k) = (matrix(device, round), round + 1);
        let order = [Order::Descending, Order::Ascending][round % 2];
        let odd = a.clone().mask_fill(a.clone().equal_elem(1.0), f32::NAN).transpose();
        let (x, row) = (|| odd.clone(), || a.clone().narrow(0, round, 1).squeeze_dim::<1>(0));
        let (int, bool) = (|| a.clone().int(), || a.clone().greater_elem(0.0));
        let (lu, pivots) = a.clone().lu_factor::<1>();
        let (p, l, u) = lu.clone().lu_unpack(pivots.clone()).unwrap();
        let (src, seeds) = (|| ids(&[9, 4, 4, 7, 1], device), || ids(&[7, 2], device));
        let lens = [2, 3].map(|src| EntryLens { src, dst: 1, unique_dst: 1 });
        let (seen, indptr) = (IdOrder::FirstSeen, || ids(&[0, 2, 5], device));
        let block = CscBlock { indptr: indptr(), indices: src(), src_type: 1, dst_type: 0 };
        let blocks = unique_compact_csc_batched(vec![block], vec![seeds(), seeds()], seen);
        let entries = vec![(src(), seeds(), seeds()), (seeds(), src(), src())];
        results![
            x().sort_stable(1, order),
            x().cast(DType::F16).sort_stable(0, order),
            bool().argsort_stable(0, order),
            int().sort_by_key_stable(x(), 1, order).1,
            x().topk_stable_with_indices(k, 1, order).1,
            x().topk_stable(0, 1, order),
            int().topk_unsorted(k, 0, order),
            x().kthvalue(k, 1),
            x().median_stable_with_indices(1).1,
            x().nanmedian(0),
            a.clone().quantile(&[0.1, 0.5, 0.3 * k as f64], 1, Interpolation::Linear),
            a.clone().top_p_mask(0.3 * k as f64, 1),
            x().mode_with_indices(1).1,
            x().unique(),
            bool().unique_all().counts,
            int().unique_consecutive().inverse,
            src().bincount(10 + round).unwrap(),
            x().aminmax(1).0,
            int().aminmax_with_indices(0).1.1,
            a.clone().moments(1, round).0,
            x().nansum(0),
            x().nanmean(1),
            x().reduce_with(1, &CountAbove(round as f64)),
            int().prefix_sum(0),
            a.clone().exclusive_prefix_sum(1),
            x().sort_stable(1, Order::Ascending).searchsorted(a.clone(), Side::Right),
            x().addr(row(), row(), round as f64, 0.5),
            int().addr(row().int(), row().int(), -3, k as i64),
            bool().addr(row().bool(), row().bool(), round == 1, true),
            pivots.clone().pivots_to_permutation(6 + round).unwrap(),
            Tensor::cat(vec![p, l, u], 0),
            lu.lu_solve(pivots, a.clone()).unwrap(),
            unique_compact(src(), seeds(), seeds(), seen.with_node_count(10)).unwrap().src,
            unique_compact_batched(entries, IdOrder::Ascending).unwrap().remove(1).unique,
            unique_compact_joined(src(), seeds(), seeds(), &lens, seen).unwrap().ids.unique,
            unique_compact_csc(indptr(), src(), seeds(), seen).unwrap().indices,
            blocks.unwrap().unique.remove(1),
        ]
    });
}

pub fn gradients() {
    compare("flex", |device, round| {
        let gradient = |op: fn(Tensor<2>) -> Tensor<2>| {
            let x = matrix(&device.clone().autodiff(), round).require_grad();
            x.grad(&op(x.clone()).square().sum().backward()).expect("a gradient")
        };
        results![
            gradient(|x| x.topk_stable(2, 1, Order::Descending)),
            gradient(|x| x.clone().sort_by_key_stable(x * 2.0, 0, Order::Ascending).1),
            gradient(|x| x.quantile(&[0.1, 0.5], 0, Interpolation::Linear)),
            gradient(|x| x.mode(1)),
            gradient(|x| x.unique().unsqueeze()),
            gradient(|x| x.aminmax(1).1),
            gradient(|x| x.moments(0, 1).0),
            gradient(|x| x.nanmean(1)),
            gradient(|x| x.prefix_sum(1)),
            gradient(|x| {
                let sums = |dim| x.clone().sum_dim(dim).flatten::<1>(0, 1);
                x.clone().addr(sums(0), sums(1), 2, 3)
            }),
            gradient(|x| {
                let (lu, pivots) = x.lu_factor::<1>();
                lu.lu_unpack(pivots).unwrap().2
            }),
            gradient(|x| {
                let (lu, pivots) = x.clone().lu_factor::<1>();
                lu.lu_solve(pivots, x.transpose()).unwrap()
            }),
        ]
    });
}

pub fn sizes_follow_the_data() {
    let server = Server::start("flex");
    let device = server.device(0);
    for distinct in [3, 8, 1, 3] {
        let x = ids(&Vec::from_iter((0..8).map(|at| at % distinct)), &device);
        let expected = Vec::from_iter(0..distinct);
        assert_eq!(x.clone().unique().try_into_vec_as::<i32>().unwrap(), expected);
        let found = pollster::block_on(x.clone().unique_all_deferred().wait_async()).unwrap();
        assert_eq!(found.first_index.try_into_vec_as::<i32>().unwrap(), expected);
        let padded = x.unique_deferred().into_padded();
        assert_eq!((padded.value.dims(), padded.lens.into_scalar()), ([8], distinct));
    }
    assert_eq!(ids(&[], &device).unique().dims(), [0]);
}

pub fn other_int_dtypes() {
    let server = Server::start("flex");
    for (session, (dtype, len)) in
        [(IntDType::I64, 70_000), (IntDType::I16, 300)].into_iter().enumerate()
    {
        let mut device = server.device(session);
        device.configure(dtype).unwrap();
        let x = ids(&Vec::from_iter(0..len), &device);
        let lens = x.clone().unique_consecutive_deferred().into_padded().lens;
        for count in [lens, x.zeros_like().bincount(1).unwrap()] {
            assert_eq!((count.dtype(), count.into_scalar()), (dtype.into(), len));
        }
    }
}

pub fn faults_in_the_data() {
    let server = Server::start("flex");
    let ids = |values: &[i32]| ids(values, &server.device(0));
    let missing = unique_compact(ids(&[1]), ids(&[2, 5]), ids(&[2]), IdOrder::FirstSeen);
    assert_eq!(missing.unwrap_err(), Error::MissingId { id: 5, position: 1, entry: 0 });
    let outside = ids(&[0, -4]).bincount(3).unwrap_err();
    assert_eq!(outside, Error::IdOutsideBins { id: -4, position: 1, bins: 3 });
    assert_eq!(ids(&[0, 2]).bincount(3).unwrap().try_into_vec_as::<i32>().unwrap(), [1, 0, 1]);
}

pub fn on_a_gpu(_: &Device) {
    compare("wgpu", |device, round| {
        let x = matrix(&device.clone().autodiff(), round).require_grad();
        let gradients = x.clone().sort_stable(1, Order::Ascending).narrow(1, 0, 2).sum().backward();
        results![x.grad(&gradients).unwrap(), x.int().unique_consecutive().values]
    });
}
