//! The kernel that a seed stands for.

use fastrand::Rng;

use super::{
    BUFFERS, DATA_WORDS, Expression, FIRST_COUNTER, Kernel, Operator, Statement, VARIABLES,
};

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
