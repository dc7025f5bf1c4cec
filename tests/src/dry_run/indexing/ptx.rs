//! A kernel as PTX, for tests that have no compiler.

use std::fmt::Write;

use super::{Expression, Kernel, Operator, Statement, VARIABLES};

impl Kernel {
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
