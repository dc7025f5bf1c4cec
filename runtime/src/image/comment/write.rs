//! From types to the comment.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{DETAILS, END, MARK, SCALARS, VERSION};
use crate::image::ptx::{Entry, Ptx};
use crate::image::typed::{Named, Typed};
use crate::model::{Answers, Bits, Constness, Details, Id, Member, Node, Shape, Types};

/// Keeps a name one ASCII word that cannot end a line or start a block comment.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'-').add(b'\\').add(b'/').add(b'"');

/// The comment for `typed`, whose kernels are those of `ptx`.
pub(in crate::image) fn write(ptx: &Ptx, typed: &Typed) -> String {
    let nodes = typed.types.nodes();
    let mut lines = vec![format!("{MARK} {VERSION}")];
    lines.extend(nodes[1..].iter().map(type_line));
    for (entry, parameters) in ptx.entries.iter().zip(&typed.kernels) {
        if let Some(parameters) = parameters {
            lines.push(kernel_line(entry, parameters));
        }
    }
    let mut constants = Vec::new();
    for (symbol, _) in &ptx.variables {
        if let Some(variable) = typed.variables.get(*symbol) {
            lines.push(format!("v {symbol} {}", variable.ty));
            constants.extend(variable.is_const.then(|| format!("c {symbol}")));
        }
    }
    lines.push(END.to_owned());

    let details =
        nodes.iter().enumerate().flat_map(|(id, node)| detail_lines(Id(id), &node.details));
    let enumerators = typed.types.enumerators.iter();
    let enumerators = enumerators.map(|(value, name)| format!("n {} {}", word(value), word(name)));
    let details: Vec<_> = details.chain(constants).chain(enumerators).collect();
    if !details.is_empty() {
        lines.push(DETAILS.to_owned());
        lines.extend(details);
        lines.push(END.to_owned());
    }
    lines.iter().flat_map(|line| ["// ", line, "\n"]).collect()
}

fn word(name: &str) -> String {
    if name.is_empty() {
        return "-".to_owned();
    }
    utf8_percent_encode(name, ESCAPED).to_string()
}

fn type_line(node: &Node) -> String {
    let members = |members: &[Member]| -> String {
        let member = |m: &Member| format!(" {} {} {}", word(m.name.as_str()), m.offset, m.ty);
        members.iter().map(member).collect()
    };
    let shape = match &node.shape {
        Shape::Unknown => "unknown".to_owned(),
        Shape::Bytes => "bytes".to_owned(),
        Shape::Scalar(scalar) => {
            SCALARS.iter().filter(|(_, known)| known == scalar).map(|(word, _)| *word).collect()
        }
        Shape::Enum(values) => {
            let values = values.iter().map(|(name, value)| format!(" {} {value}", word(name)));
            format!("enum{}", values.collect::<String>())
        }
        Shape::Pointer { to, constness } => {
            format!("pointer {to} {}", u8::from(*constness == Constness::Const))
        }
        Shape::Array { of, len } => format!("array {of} {len}"),
        Shape::Struct(list) => format!("struct{}", members(list)),
        Shape::Union(list) | Shape::Variants(list) => format!("union{}", members(list)),
    };
    format!("t {} {} {shape}", word(&node.name), node.size)
}

fn kernel_line(entry: &Entry, parameters: &[Option<Named>]) -> String {
    let mut line = format!("k {}", entry.symbol);
    for (declared, named) in entry.parameters.iter().zip(parameters) {
        let (name, ty) = named.as_ref().map_or(("", Types::VOID), |named| (&named.name, named.ty));
        let (class, size, align) = declared.fingerprint();
        line += &format!(" {}{size}/{align} {} {ty}", char::from(class), word(name));
    }
    line
}

fn detail_lines(id: Id, details: &Details) -> Vec<String> {
    let mut lines = Vec::new();
    if !details.scope.is_empty() {
        let names: Vec<_> = details.scope.iter().map(|name| word(name)).collect();
        lines.push(format!("s {id} {}", names.join(" ")));
    }
    if let Some(align) = details.align {
        lines.push(format!("a {id} {align}"));
    }
    if let Some(Bits { first, width, declared }) = details.bits {
        lines.push(format!("b {id} {first} {width} {declared}"));
    }
    let Answers { align, default, is_signed } = &details.answers;
    lines.extend(align.map(|align| format!("x {id} {align}")));
    lines.extend(default.as_ref().map(|default| format!("d {id} {}", default.to_word())));
    lines.extend(is_signed.map(|is_signed| format!("i {id} {}", u8::from(is_signed))));
    lines
}
