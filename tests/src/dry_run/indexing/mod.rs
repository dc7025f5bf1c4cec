//! Seeded random kernels with guards, loops and branches on data, and what all their threads touch.
//!
//! A kernel is a tree that can be written as CUDA C++ or as PTX, and that is run here directly.

mod cuda;
mod generate;
mod ptx;
mod run;

use device_repr::DryRun;
use fastrand::Rng;

const BUFFERS: usize = 3;
/// Three arguments, three indices of the thread, the number of threads, and one for each loop.
const VARIABLES: usize = 10;
const FIRST_COUNTER: usize = 7;
const DATA_WORDS: usize = 8;

/// A 32-bit unsigned value, with wrapping arithmetic.
#[derive(Clone, Debug)]
enum Expression {
    Variable(usize),
    Constant(u32),
    /// A word of a buffer that the dry run cannot see into.
    Data(usize),
    Binary(Operator, Box<[Expression; 2]>),
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    /// These three have a constant on their right that is safe for them.
    Divide,
    Remainder,
    ShiftRight,
    And,
    Xor,
    Less,
    SignedLess,
    NotEqual,
}

#[derive(Debug)]
enum Statement {
    Store(usize, Expression),
    Assign(usize, Expression),
    If(Expression, Vec<Statement>, Vec<Statement>),
    /// `for (counter = start; condition; counter += step)`.
    Loop {
        counter: usize,
        start: Expression,
        condition: Expression,
        step: Expression,
        body: Vec<Statement>,
    },
    Break,
    Return,
}

#[derive(Debug)]
pub struct Kernel {
    pub name: String,
    grid: u32,
    block: [u32; 2],
    arguments: [u32; 3],
    body: Vec<Statement>,
}

/// How the dry run did on some kernels. It made no false claim, or there would be no tally.
#[derive(Debug, Default)]
pub struct Tally {
    /// The buffers that every thread together writes, and whose use does not depend on data.
    pub buffers: usize,
    /// Those of them of which the dry run found the last element.
    pub exact: usize,
}

impl Kernel {
    /// Asserts that every claim that the dry run makes of `launch`, a launch of this kernel, is true
    /// whatever the data is.
    pub fn check(&self, mut launch: DryRun, tally: &mut Tally) {
        let buffers = [(); BUFFERS].map(|()| launch.buffer_mut::<u32>(1 << 32));
        let data = launch.buffer::<u32>(DATA_WORDS);
        launch.grid([self.grid, 1, 1]).block([self.block[0], self.block[1], 1]);
        buffers.iter().for_each(|buffer| _ = launch.arg(buffer));
        launch.arg(&data);
        self.arguments.iter().for_each(|argument| _ = launch.arg(argument));
        let outcome = launch.run().unwrap();
        let report = outcome.report();
        assert!(report.findings().is_empty() && !crate::has_note(report, "cannot"), "{report}");

        let mut random = Rng::with_seed(1);
        let all_data =
            [[0; DATA_WORDS], [u32::MAX; DATA_WORDS], std::array::from_fn(|_| random.u32(..50))];
        let touched = all_data.map(|data| self.run_every_thread(data));
        for (at, buffer) in buffers.into_iter().enumerate() {
            let reach = outcome.reach(buffer);
            let claimed = (reach.bytes / 4).checked_sub(1).map(|index| index as u32);
            let real = touched.each_ref().map(|touched| &touched[at]);
            let context = || format!("buffer {at}, {reach:?}, of {self:?}\n{}", self.cuda());
            if let Some(index) = claimed {
                assert!(
                    real.iter().all(|real| real.contains(&index)),
                    "no thread writes {}",
                    context()
                );
            }
            if !reach.depends_on_data && !real[0].is_empty() {
                tally.buffers += 1;
                tally.exact += usize::from(claimed == real[0].last().copied());
            }
        }
    }
}
