//! Times contestants in turns, after checking that they agree.

use std::hash::{DefaultHasher, Hasher};
use std::hint::black_box;
use std::time::{Duration, Instant};

/// Where a contestant puts its results. It hashes them for the check, and only counts when timed.
#[derive(Debug, Default)]
pub struct Answer {
    count: usize,
    hasher: Option<DefaultHasher>,
}

impl Answer {
    /// Whether this run is the check, and is not timed.
    pub fn is_checked(&self) -> bool {
        self.hasher.is_some()
    }

    /// Takes one result.
    #[inline]
    pub fn add(&mut self, text: impl AsRef<[u8]>) {
        self.count += 1;
        let text = black_box(text.as_ref());
        if let Some(hasher) = &mut self.hasher {
            hash(hasher, text);
        }
    }

    /// Takes one result that is costly to spell out, which is done only for the check.
    #[inline]
    pub fn add_with<T: AsRef<[u8]>>(&mut self, text: impl FnOnce() -> T) {
        self.count += 1;
        if let Some(hasher) = &mut self.hasher {
            hash(hasher, text().as_ref());
        }
    }
}

#[cold]
fn hash(hasher: &mut DefaultHasher, text: &[u8]) {
    hasher.write_usize(text.len());
    hasher.write(text);
}

type Run<'a> = Box<dyn FnMut(&mut Answer) + 'a>;

/// One way to do a job.
pub struct Contestant<'a> {
    /// Its crate's name.
    pub name: &'static str,
    run: Run<'a>,
    clock: Box<dyn Fn() -> Duration + 'a>,
}

impl std::fmt::Debug for Contestant<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

impl<'a> Contestant<'a> {
    /// `run` does the whole job once, set-up included.
    pub fn new(name: &'static str, run: impl FnMut(&mut Answer) + 'a) -> Self {
        let start = Instant::now();
        Self { name, run: Box::new(run), clock: Box::new(move || start.elapsed()) }
    }

    /// Times it by another clock than the wall's, such as a server's CPU time.
    #[must_use]
    pub fn timed_by(mut self, clock: impl Fn() -> Duration + 'a) -> Self {
        self.clock = Box::new(clock);
        self
    }

    /// Does the job once, and counts its results.
    pub fn run(&mut self) -> usize {
        let mut answer = Answer::default();
        (self.run)(&mut answer);
        answer.count
    }

    /// The number of its results, and their hash.
    pub fn answer(&mut self) -> (usize, Option<u64>) {
        let mut answer = Answer { count: 0, hasher: Some(DefaultHasher::new()) };
        (self.run)(&mut answer);
        (answer.count, answer.hasher.map(|hasher| hasher.finish()))
    }

    fn time(&mut self, repeats: u32) -> Duration {
        let start = (self.clock)();
        for _ in 0..repeats {
            black_box(self.run());
        }
        ((self.clock)() - start) / repeats
    }
}

/// The median time that each contestant takes for the job. Every round runs them all, so that
/// changes in the machine's speed fall on all alike.
pub fn race(contestants: &mut [Contestant<'_>], rounds: usize) -> Vec<Duration> {
    const SAMPLE: Duration = Duration::from_millis(2);
    let repeats: Vec<_> = contestants
        .iter_mut()
        .map(|contestant| SAMPLE.div_duration_f64(contestant.time(1)).ceil() as u32)
        .collect();
    let mut samples = vec![Vec::new(); contestants.len()];
    let start = Instant::now();
    // A race with a very slow contestant stops early.
    for _ in (0..rounds).take_while(|&round| round < 5 || start.elapsed() < Duration::from_secs(1))
    {
        for ((contestant, &repeats), samples) in
            contestants.iter_mut().zip(&repeats).zip(&mut samples)
        {
            samples.push(contestant.time(repeats));
        }
    }
    let middle = samples[0].len() / 2;
    samples.iter_mut().map(|samples| *samples.select_nth_unstable(middle).1).collect()
}
