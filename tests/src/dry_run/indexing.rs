//! Seeded random kernels with guards, loops and branches on data, and what all their threads touch.
//!
//! A kernel is a tree that can be written as CUDA C++ or as PTX, and that is run here directly.

use std::collections::BTreeSet;
use std::fmt::Write;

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

fn binary(operator: Operator, left: Expression, right: Expression) -> Expression {
    Expression::Binary(operator, Box::new([left, right]))
}

struct Generator(Rng);

impl Generator {
    fn expression(&mut self, depth: usize) -> Expression {
        use Operator::*;

        if depth == 0 || self.0.u8(..4) == 0 {
            return match self.0.u8(..16) {
                0 => Expression::Data(self.0.usize(..DATA_WORDS)),
                1..4 => Expression::Constant(self.0.u32(..40)),
                _ => Expression::Variable(self.0.usize(..VARIABLES)),
            };
        }
        let operators =
            [Add, Add, Add, Subtract, Multiply, Multiply, Divide, Remainder, ShiftRight, And, Xor];
        let operator = operators[self.0.usize(..operators.len())];
        let right = match operator {
            Divide | Remainder => Expression::Constant(self.0.u32(1..50)),
            ShiftRight => Expression::Constant(self.0.u32(..6)),
            _ => self.expression(depth - 1),
        };
        binary(operator, self.expression(depth - 1), right)
    }

    fn condition(&mut self) -> Expression {
        let operators = [Operator::Less, Operator::Less, Operator::SignedLess, Operator::NotEqual];
        binary(operators[self.0.usize(..operators.len())], self.expression(1), self.expression(1))
    }

    fn block(&mut self, depth: usize, loops: usize) -> Vec<Statement> {
        (0..self.0.usize(1..4)).map(|_| self.statement(depth, loops)).collect()
    }

    fn statement(&mut self, depth: usize, loops: usize) -> Statement {
        match self.0.u8(if depth == 0 { 0..6 } else { 0..12 }) {
            0..4 => Statement::Store(self.0.usize(..BUFFERS), self.expression(2)),
            4 => Statement::Assign(self.0.usize(3..6), self.expression(2)),
            5 => {
                // A second counter, which may wrap long before its loop ends.
                let variable = self.0.usize(3..6);
                let step = Expression::Constant(self.0.u32(..) >> self.0.u32(..32));
                Statement::Assign(
                    variable,
                    binary(Operator::Add, Expression::Variable(variable), step),
                )
            }
            6 => {
                let leave =
                    if loops > 0 && self.0.bool() { Statement::Break } else { Statement::Return };
                Statement::If(self.condition(), vec![leave], Vec::new())
            }
            7 => Statement::If(
                self.condition(),
                self.block(depth - 1, loops),
                self.block(depth - 1, loops),
            ),
            8 => Statement::If(self.condition(), self.block(depth - 1, loops), Vec::new()),
            _ => self.counted_loop(depth, loops),
        }
    }

    /// A loop that ends, since nothing else assigns to its counter or to the arguments.
    fn counted_loop(&mut self, depth: usize, loops: usize) -> Statement {
        use Expression::{Constant, Variable};
        use Operator::*;

        let counter = FIRST_COUNTER + loops;
        // Only the outermost may be long.
        let bound = if loops == 0 { Variable(self.0.usize(..3)) } else { Variable(2) };
        let small = binary(And, self.expression(1), Constant(63));
        let (start, condition, step) = match self.0.u8(..5) {
            0 => (small, binary(Less, Variable(counter), bound), Variable(6)),
            1 => (small, binary(SignedLess, Variable(counter), bound), Constant(self.0.u32(1..9))),
            2 => (bound, binary(NotEqual, Variable(counter), Constant(0)), Constant(u32::MAX)),
            3 => (
                bound,
                binary(SignedLess, Constant(-9_i32 as u32), Variable(counter)),
                Constant(-3_i32 as u32),
            ),
            _ => (Constant(1), binary(Less, Variable(counter), bound), Variable(counter)),
        };
        Statement::Loop { counter, start, condition, step, body: self.block(depth - 1, loops + 1) }
    }
}

impl Kernel {
    pub fn new(seed: u64) -> Self {
        let mut generator = Generator(Rng::with_seed(seed));
        let body = (0..3).map(|_| generator.statement(3, 0)).collect();
        let random = &mut generator.0;
        Self {
            name: format!("k{seed}"),
            grid: random.u32(1..5),
            block: [random.u32(1..7), random.u32(1..3)],
            arguments: [random.u32(..400), random.u32(..60), random.u32(..14)],
            body,
        }
    }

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
        let report = outcome.report().to_string();
        assert!(outcome.report().findings().is_empty() && !report.contains("cannot"), "{report}");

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

    fn run_every_thread(&self, data: [u32; DATA_WORDS]) -> [BTreeSet<u32>; BUFFERS] {
        let mut thread = Thread { variables: [0; VARIABLES], data, touched: Default::default() };
        let ([width, height], [a, b, c]) = (self.block, self.arguments);
        for block in 0..self.grid {
            for (x, y) in (0..width * height).map(|at| (at % width, at / width)) {
                thread.variables = [a, b, c, block * width + x, y, x, self.grid * width, 0, 0, 0];
                thread.run(&self.body);
            }
        }
        thread.touched
    }

    /// It goes after the definitions at the top of `dry_run.cu`.
    pub fn cuda(&self) -> String {
        format!(
            "KERNEL {}(unsigned* b0, unsigned* b1, unsigned* b2, const unsigned* data, \
             unsigned v0, unsigned v1, unsigned v2) {{\n\
             unsigned v3 = blockIdx.x * blockDim.x + threadIdx.x, v4 = threadIdx.y, v5 = threadIdx.x;\n\
             unsigned v6 = gridDim.x * blockDim.x, v7 = 0, v8 = 0, v9 = 0;\n{}}}\n",
            self.name,
            cuda_block(&self.body)
        )
    }

    pub fn ptx(&self) -> String {
        let mut writer = PtxWriter::default();
        writer.block(&self.body, 0);
        format!(
            ".version 8.0\n.target sm_80\n.address_size 64\n\
             .entry {}(.param .u64 b0, .param .u64 b1, .param .u64 b2, .param .u64 data, \
             .param .u32 v0, .param .u32 v1, .param .u32 v2) {{\n\
             .reg .b32 %v<{VARIABLES}>, %t<{}>; .reg .b64 %address; .reg .pred %p;\n\
             ld.param.u32 %v0, [v0]; ld.param.u32 %v1, [v1]; ld.param.u32 %v2, [v2];\n\
             mov.u32 %v4, %tid.y; mov.u32 %v5, %tid.x; mov.u32 %v6, %ntid.x; mov.u32 %v7, %ctaid.x;\n\
             mad.lo.u32 %v3, %v7, %v6, %v5; mov.u32 %v7, %nctaid.x; mul.lo.u32 %v6, %v6, %v7;\n\
             mov.u32 %v7, 0; mov.u32 %v8, 0; mov.u32 %v9, 0;\n{}ret;\n}}\n",
            self.name,
            writer.names + 1,
            writer.text
        )
    }
}

struct Thread {
    variables: [u32; VARIABLES],
    data: [u32; DATA_WORDS],
    touched: [BTreeSet<u32>; BUFFERS],
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Return,
}

impl Thread {
    fn value(&self, expression: &Expression) -> u32 {
        let (operator, [left, right]) = match expression {
            Expression::Variable(at) => return self.variables[*at],
            Expression::Constant(value) => return *value,
            Expression::Data(at) => return self.data[*at],
            Expression::Binary(operator, sides) => (operator, &**sides),
        };
        let (left, right) = (self.value(left), self.value(right));
        match operator {
            Operator::Add => left.wrapping_add(right),
            Operator::Subtract => left.wrapping_sub(right),
            Operator::Multiply => left.wrapping_mul(right),
            Operator::Divide => left / right,
            Operator::Remainder => left % right,
            Operator::ShiftRight => left >> right,
            Operator::And => left & right,
            Operator::Xor => left ^ right,
            Operator::Less => u32::from(left < right),
            Operator::SignedLess => u32::from((left as i32) < right as i32),
            Operator::NotEqual => u32::from(left != right),
        }
    }

    fn run(&mut self, block: &[Statement]) -> Flow {
        for statement in block {
            let flow = self.step(statement);
            if flow != Flow::Next {
                return flow;
            }
        }
        Flow::Next
    }

    fn step(&mut self, statement: &Statement) -> Flow {
        match statement {
            Statement::Store(buffer, index) => {
                let index = self.value(index);
                self.touched[*buffer].insert(index);
            }
            Statement::Assign(variable, value) => self.variables[*variable] = self.value(value),
            Statement::If(condition, then, otherwise) => {
                return self.run(if self.value(condition) != 0 { then } else { otherwise });
            }
            Statement::Loop { counter, start, condition, step, body } => {
                self.variables[*counter] = self.value(start);
                while self.value(condition) != 0 {
                    match self.run(body) {
                        Flow::Next => {}
                        Flow::Break => break,
                        Flow::Return => return Flow::Return,
                    }
                    self.variables[*counter] =
                        self.variables[*counter].wrapping_add(self.value(step));
                }
            }
            Statement::Break => return Flow::Break,
            Statement::Return => return Flow::Return,
        }
        Flow::Next
    }
}

fn cuda_expression(expression: &Expression) -> String {
    let (operator, [left, right]) = match expression {
        Expression::Variable(at) => return format!("v{at}"),
        Expression::Constant(value) => return format!("{value}u"),
        Expression::Data(at) => return format!("data[{at}]"),
        Expression::Binary(operator, sides) => (operator, sides.each_ref().map(cuda_expression)),
    };
    let sign = match operator {
        Operator::Add => "+",
        Operator::Subtract => "-",
        Operator::Multiply => "*",
        Operator::Divide => "/",
        Operator::Remainder => "%",
        Operator::ShiftRight => ">>",
        Operator::And => "&",
        Operator::Xor => "^",
        Operator::Less => "<",
        Operator::SignedLess => return format!("((int){left} < (int){right})"),
        Operator::NotEqual => "!=",
    };
    format!("({left} {sign} {right})")
}

fn cuda_block(block: &[Statement]) -> String {
    let line = |statement: &Statement| match statement {
        Statement::Store(buffer, index) => format!("b{buffer}[{}] = 1;\n", cuda_expression(index)),
        Statement::Assign(variable, value) => {
            format!("v{variable} = {};\n", cuda_expression(value))
        }
        Statement::If(condition, then, otherwise) => {
            let [then, otherwise] = [then, otherwise].map(|block| cuda_block(block));
            format!("if {} {{\n{then}}} else {{\n{otherwise}}}\n", cuda_expression(condition))
        }
        Statement::Loop { counter, start, condition, step, body } => {
            let [start, condition, step] = [start, condition, step].map(cuda_expression);
            let body = cuda_block(body);
            format!("for (v{counter} = {start}; {condition}; v{counter} += {step}) {{\n{body}}}\n")
        }
        Statement::Break => "break;\n".to_owned(),
        Statement::Return => "return;\n".to_owned(),
    };
    block.iter().map(line).collect()
}

#[derive(Default)]
struct PtxWriter {
    text: String,
    /// The last number given to a register or a label.
    names: usize,
}

impl PtxWriter {
    fn fresh(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").unwrap();
    }

    /// Returns the register with the value. For a comparison, that is `%p`.
    fn expression(&mut self, expression: &Expression) -> String {
        let to = format!("%t{}", self.fresh());
        let line = match expression {
            Expression::Variable(at) => return format!("%v{at}"),
            Expression::Constant(value) => format!("mov.u32 {to}, {value};"),
            Expression::Data(at) => {
                format!("ld.param.u64 %address, [data]; ld.global.u32 {to}, [%address+{}];", 4 * at)
            }
            Expression::Binary(operator, sides) => {
                let [left, right] = sides.each_ref().map(|side| self.expression(side));
                let (instruction, to) = match operator {
                    Operator::Add => ("add.s32", &*to),
                    Operator::Subtract => ("sub.u32", &*to),
                    Operator::Multiply => ("mul.lo.s32", &*to),
                    Operator::Divide => ("div.u32", &*to),
                    Operator::Remainder => ("rem.u32", &*to),
                    Operator::ShiftRight => ("shr.u32", &*to),
                    Operator::And => ("and.b32", &*to),
                    Operator::Xor => ("xor.b32", &*to),
                    Operator::Less => ("setp.lt.u32", "%p"),
                    Operator::SignedLess => ("setp.lt.s32", "%p"),
                    Operator::NotEqual => ("setp.ne.s32", "%p"),
                };
                self.line(format!("{instruction} {to}, {left}, {right};"));
                return to.to_owned();
            }
        };
        self.line(line);
        to
    }

    fn block(&mut self, block: &[Statement], after_loop: usize) {
        block.iter().for_each(|statement| self.statement(statement, after_loop));
    }

    fn statement(&mut self, statement: &Statement, after_loop: usize) {
        match statement {
            Statement::Store(buffer, index) => {
                let index = self.expression(index);
                self.line(format!("ld.param.u64 %address, [b{buffer}];"));
                self.line(format!("mad.wide.u32 %address, {index}, 4, %address;"));
                self.line("st.global.u32 [%address], 1;".to_owned());
            }
            Statement::Assign(variable, value) => {
                let value = self.expression(value);
                self.line(format!("mov.u32 %v{variable}, {value};"));
            }
            Statement::If(condition, then, otherwise) => {
                let (condition, middle, end) =
                    (self.expression(condition), self.fresh(), self.fresh());
                self.line(format!("@!{condition} bra L{middle};"));
                self.block(then, after_loop);
                self.line(format!("bra L{end}; L{middle}:"));
                self.block(otherwise, after_loop);
                self.line(format!("L{end}:"));
            }
            Statement::Loop { counter, start, condition, step, body } => {
                let (start, top, end) = (self.expression(start), self.fresh(), self.fresh());
                self.line(format!("mov.u32 %v{counter}, {start}; L{top}:"));
                let condition = self.expression(condition);
                self.line(format!("@!{condition} bra L{end};"));
                self.block(body, end);
                let step = self.expression(step);
                self.line(format!("add.u32 %v{counter}, %v{counter}, {step}; bra L{top}; L{end}:"));
            }
            Statement::Break => self.line(format!("bra L{after_loop};")),
            Statement::Return => self.line("ret;".to_owned()),
        }
    }
}
