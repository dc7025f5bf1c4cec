//! A kernel as CUDA C++.

use super::{Expression, Kernel, Operator, Statement};

impl Kernel {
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
