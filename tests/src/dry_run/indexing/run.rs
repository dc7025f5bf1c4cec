//! Runs every thread of a kernel, from its tree and with no help from the dry run.

use std::collections::BTreeSet;

use super::{BUFFERS, DATA_WORDS, Expression, Kernel, Operator, Statement, VARIABLES};

impl Kernel {
    /// The elements of each buffer that are written.
    pub(super) fn run_every_thread(&self, data: [u32; DATA_WORDS]) -> [BTreeSet<u32>; BUFFERS] {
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
