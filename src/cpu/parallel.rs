//! When work is worth sharing between threads.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Fewer elements than this cost less to process than to hand to another thread.
pub(super) const MIN_TASK: usize = 1 << 14;
/// Tasks for each thread, so that one that starts late or runs slowly holds up little.
const TASKS_PER_THREAD: usize = 8;
/// How long a thread polls before it sleeps: about the time that waking all threads takes.
const PATIENCE: Duration = Duration::from_micros(200);
/// Polls between two looks at the clock.
const SPINS: usize = 16;

/// The threads that `work` elements keep busy. Little work does not even start the pool.
pub(super) fn threads_for(work: usize) -> usize {
    if work < 4 * MIN_TASK { 1 } else { rayon::current_num_threads().min(work / (2 * MIN_TASK)) }
}

/// How many of `count` items, each costing about `cost` elements of work, make one task.
pub(super) fn task_len(count: usize, cost: usize) -> usize {
    match threads_for(count.saturating_mul(cost)) {
        1 => count.max(1),
        threads => count.div_ceil(threads * TASKS_PER_THREAD).max(MIN_TASK.div_ceil(cost)),
    }
}

/// `0..len` in pieces of `step`.
pub(super) fn ranges(len: usize, step: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    (0..len.div_ceil(step)).map(move |piece| piece * step..len.min((piece + 1) * step))
}

/// The results of `run` on each of `tasks`, in order. A single task stays on the calling thread.
pub(super) fn share<I: Send, R: Send>(
    tasks: impl ExactSizeIterator<Item = I>,
    run: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    // One copy of `run` serves both ways.
    let run: &(dyn Fn(I) -> R + Sync) = &run;
    if tasks.len() <= 1 {
        return tasks.map(run).collect();
    }
    let slots: Vec<_> = tasks.map(|task| Mutex::new((Some(task), None))).collect();
    Crew::run(slots.len(), &|number| {
        let mut slot = slots[number].lock().expect("a slot has one user");
        slot.1 = slot.0.take().map(run);
    });
    let result = |slot: Mutex<(_, Option<R>)>| slot.into_inner().ok()?.1;
    slots.into_iter().map(|slot| result(slot).expect("every task has run")).collect()
}

/// The caller and some of rayon's threads. The caller works too, so no task waits for a thread to
/// wake.
struct Crew<'a> {
    /// Each member's next task and the end of its own. Neighbouring tasks stay with one member, as
    /// two threads that first touch a huge page together would both clear it.
    queues: Vec<(AtomicUsize, usize)>,
    unclaimed: AtomicUsize,
    helpers: AtomicUsize,
    /// Whether the caller is not one of the pool's threads, which have other work to turn to.
    from_outside: bool,
    task: &'a (dyn Fn(usize) + Sync),
}

impl Crew<'_> {
    fn run(tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        let members = rayon::current_num_threads().min(tasks);
        let start = |member: usize| member * tasks / members;
        let queues = (0..members).map(|member| (start(member).into(), start(member + 1))).collect();
        let from_outside = rayon::current_thread_index().is_none();
        let crew = Crew { queues, unclaimed: tasks.into(), helpers: 0.into(), from_outside, task };
        rayon::in_place_scope(|scope| {
            crew.work(scope, 0);
            // Unlike the pool's own threads, an outside one would go to sleep at once.
            if from_outside {
                poll(|| crew.helpers.load(Relaxed) == 0);
            }
        });
    }

    fn work<'s>(&'s self, scope: &rayon::Scope<'s>, member: usize) {
        let members = self.queues.len();
        // Waking a thread takes microseconds, so each member wakes only two.
        for helper in 2 * member + 1..members.min(2 * member + 3) {
            if self.unclaimed.load(Relaxed) > 0 {
                self.helpers.fetch_add(1, Relaxed);
                scope.spawn(move |scope| {
                    self.work(scope, helper);
                    if self.from_outside {
                        rayon::spawn(stay_awake);
                    }
                    self.helpers.fetch_sub(1, Relaxed);
                });
            }
        }
        for (next, end) in self.queues.iter().cycle().skip(member).take(members) {
            while let Ok(number) =
                next.fetch_update(Relaxed, Relaxed, |next| (next < *end).then_some(next + 1))
            {
                self.unclaimed.fetch_sub(1, Relaxed);
                (self.task)(number);
            }
        }
    }
}

/// Waits for the pool's next job, as the next pass or op is usually near.
fn stay_awake() {
    poll(|| rayon::yield_now() != Some(rayon::Yield::Idle));
}

/// Whether `done` comes true soon.
pub(super) fn poll(done: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..SPINS {
            if done() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return false;
        }
        std::thread::yield_now();
    }
}

/// Calls `fill(first_row, rows)` on blocks of whole rows of `output`, in parallel when the rows,
/// each costing about `cost` elements of work, add up to enough.
pub(super) fn fill_rows<T: Send>(
    output: &mut [T],
    row_len: usize,
    cost: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) {
    fill_blocks(output, row_len, cost, &fill);
}

/// [`fill_rows`], compiled once for each type of element.
pub(super) fn fill_blocks<T: Send>(
    output: &mut [T],
    row_len: usize,
    cost: usize,
    fill: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    if output.is_empty() {
        return;
    }
    let block_rows = MIN_TASK.div_ceil(cost.max(1));
    if output.len() <= block_rows * row_len {
        return fill(0, output);
    }
    let task_rows = task_len(output.len() / row_len, cost).next_multiple_of(block_rows);
    share(output.chunks_mut(task_rows * row_len).enumerate(), |(task, rows)| {
        for (block, rows) in rows.chunks_mut(block_rows * row_len).enumerate() {
            fill(task * task_rows + block * block_rows, rows);
        }
    });
}

/// Calls `fill(row_number, row)` on every row of a new zeroed buffer.
pub(super) fn build_rows<T: bytemuck::Zeroable + Send>(
    rows: usize,
    row_len: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Vec<T> {
    super::buffer::filled(rows * row_len, row_len, row_len, |first, block| {
        for (offset, row) in block.chunks_exact_mut(row_len).enumerate() {
            fill(first + offset, row);
        }
    })
}

/// Cuts a `block` that begins at element `first` where its rows end, and gives each piece with its
/// row and its first column.
#[inline(always)]
pub(super) fn pieces<T>(
    first: usize,
    mut block: &mut [T],
    row_len: usize,
) -> impl Iterator<Item = (usize, usize, &mut [T])> {
    let mut next = (first / row_len, first % row_len);
    std::iter::from_fn(move || {
        let (row, column) = next;
        next = (row + 1, 0);
        let piece = block.split_off_mut(..block.len().min(row_len - column))?;
        (!piece.is_empty()).then_some((row, column, piece))
    })
}

/// The outputs of an op, of which each task takes its own part.
pub(super) trait Outputs: Send {
    /// The next `len` places of each. An output that is not wanted is empty, and stays so.
    fn take(&mut self, len: usize) -> Self;
}

impl<T: Send> Outputs for &mut [T] {
    fn take(&mut self, len: usize) -> Self {
        self.split_off_mut(..len).unwrap_or_default()
    }
}

impl<A: Outputs, B: Outputs> Outputs for (A, B) {
    fn take(&mut self, len: usize) -> Self {
        (self.0.take(len), self.1.take(len))
    }
}

impl<A: Outputs, const N: usize> Outputs for [A; N] {
    fn take(&mut self, len: usize) -> Self {
        self.each_mut().map(|output| output.take(len))
    }
}

/// Whether one row is long enough, among too few, to be split between threads itself.
pub(super) fn splits_rows(rows: usize, len: usize) -> bool {
    len >= 4 * MIN_TASK && rows < 2 * rayon::current_num_threads()
}
