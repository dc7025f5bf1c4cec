//! The comment that carries types in optimised PTX. `docs/typed-ptx.md` has the format.
//!
//! Users store these files, so version 1 must stay readable for good.

use std::collections::HashMap;
use std::fmt::Write;
use std::iter::Peekable;
use std::str::{FromStr, SplitAsciiWhitespace};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::ptx::lexer::MARK;
use super::ptx::{Declared, Fingerprint, Ptx};
use super::typed::{Graph, Named, Typed, Unreadable, damaged};
use crate::model::{Id, Member, Node, Scalar, Shape, Types};

const VERSION: u32 = 1;
const END: &str = "device-repr:end";

/// Keeps a name one ASCII word that cannot end a line or start a block comment.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'-').add(b'\\').add(b'/').add(b'"');

const SCALARS: [(&str, Scalar); 9] = [
    ("bool", Scalar::Bool),
    ("signed", Scalar::Signed),
    ("unsigned", Scalar::Unsigned),
    ("integer", Scalar::Integer),
    ("bits", Scalar::BitField),
    ("float", Scalar::Float),
    ("bfloat", Scalar::BFloat),
    ("e4m3", Scalar::E4M3),
    ("e5m2", Scalar::E5M2),
];

/// The comment for `typed`, whose kernels are those of `ptx`.
pub(super) fn write(ptx: &Ptx, typed: &Typed) -> String {
    let mut lines = vec![format!("{MARK} {VERSION}")];
    lines.extend(typed.types.nodes()[1..].iter().map(type_line));
    for (entry, parameters) in ptx.entries.iter().zip(&typed.kernels) {
        let Some(parameters) = parameters else { continue };
        let mut line = format!("k {}", entry.symbol);
        for (declared, named) in entry.parameters.iter().zip(parameters) {
            let (name, ty) = named.as_ref().map_or(("", 0), |n| (&n.name, n.ty));
            let (class, size, align) = declared.fingerprint();
            let _ = write!(line, " {}{size}/{align} {} {ty}", char::from(class), word(name));
        }
        lines.push(line);
    }
    for (symbol, _) in &ptx.variables {
        lines.extend(typed.variables.get(*symbol).map(|ty| format!("v {symbol} {ty}")));
    }
    lines.push(END.to_owned());
    lines.iter().flat_map(|line| ["// ", line, "\n"]).collect()
}

fn word(name: &str) -> String {
    match name {
        "" => "-".to_owned(),
        _ => utf8_percent_encode(name, ESCAPED).to_string(),
    }
}

fn type_line(node: &Node) -> String {
    let members = |members: &[Member]| -> String {
        let member = |m: &Member| format!(" {} {} {}", word(&m.name), m.offset, m.ty);
        members.iter().map(member).collect()
    };
    let shape = match &node.shape {
        Shape::Unknown => "unknown".to_owned(),
        Shape::Bytes => "bytes".to_owned(),
        Shape::Scalar(scalar) => SCALARS.iter().filter(|s| s.1 == *scalar).map(|s| s.0).collect(),
        Shape::Enum(values) => {
            let values = values.iter().map(|(name, value)| format!(" {} {value}", word(name)));
            format!("enum{}", values.collect::<String>())
        }
        Shape::Pointer { to, constant } => format!("pointer {to} {}", u8::from(*constant)),
        Shape::Array { of, len } => format!("array {of} {len}"),
        Shape::Struct(list) => format!("struct{}", members(list)),
        Shape::Union(list) | Shape::Variants(list) => format!("union{}", members(list)),
    };
    format!("t {} {} {shape}", word(&node.name), node.size)
}

/// The length of the comment at the start of `text`.
pub(super) fn length(text: &str) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        if !line.trim().is_empty() && !line.trim_start().starts_with("//") {
            break;
        }
        length += line.len();
        if line.split_ascii_whitespace().next_back().is_some_and(|last| last.ends_with(END)) {
            break;
        }
    }
    length
}

/// Reads the comment at the start of `text`, and keeps what still fits `ptx`.
pub(super) fn read(ptx: &Ptx, text: &str) -> Result<Typed, Unreadable> {
    let lines = text.lines().map(str::trim_ascii).filter(|line| !line.is_empty());
    let lines = lines.map_while(|line| line.strip_prefix("//"));
    let mut lines = lines.map(|line| Words(line.split_ascii_whitespace().peekable()));
    let version = lines.next().and_then(|mut line| line.0.nth(1)?.parse::<u64>().ok());
    if let Some(version) = version.filter(|&version| version > VERSION.into()) {
        return Ok(Typed::none(Some(format!(
            "the file's types are in format {version}, and this release reads up to {VERSION}; \
             update device-repr"
        ))));
    }
    version.filter(|&version| version > 0).ok_or_else(|| damaged("there is no version"))?;

    let mut graph = Graph::new();
    let (mut kernels, mut variables) = (vec![None; ptx.entries.len()], HashMap::new());
    loop {
        let mut line = lines.next().ok_or_else(|| damaged("the comment is cut short"))?;
        match line.word()? {
            "t" => {
                let (name, size) = (line.name()?, line.number()?);
                graph.admit(&name, size, line.shape()?)?;
            }
            "k" => {
                if let Some(&at) = ptx.positions.get(line.word()?) {
                    kernels[at] = line.parameters(&ptx.entries[at].parameters, &graph.types)?;
                }
            }
            "v" => _ = variables.insert(line.word()?, line.number::<Id>()?),
            END => break,
            other => return Err(damaged(format!("a line begins with `{other:.20}`"))),
        }
    }

    let types = graph.types;
    let exists = |id: Id| id < types.nodes().len();
    if (types.nodes().iter())
        .any(|node| matches!(node.shape, Shape::Pointer { to, .. } if !exists(to)))
    {
        return Err(damaged("a pointer leads to no type"));
    }
    let variables = ptx.variables.iter().filter_map(|(symbol, declared)| {
        let ty = *variables.get(symbol)?;
        (exists(ty) && types.get(ty).size == declared.size).then(|| (symbol.to_string(), ty))
    });
    Ok(Typed {
        kernels,
        variables: variables.collect(),
        types,
        absence: Some(
            "the attached types do not fit this kernel; annotate the file again".to_owned(),
        ),
    })
}

/// `a16/4`.
fn fingerprint(word: &str) -> Option<Fingerprint> {
    let (class, slash) = (*word.as_bytes().first()?, word.bytes().position(|byte| byte == b'/')?);
    Some((class, word.get(1..slash)?.parse().ok()?, word[slash + 1..].parse().ok()?))
}

struct Words<'a>(Peekable<SplitAsciiWhitespace<'a>>);

impl<'a> Words<'a> {
    #[inline]
    fn word(&mut self) -> Result<&'a str, Unreadable> {
        self.0.next().ok_or_else(|| damaged("a line is cut short"))
    }

    fn name(&mut self) -> Result<String, Unreadable> {
        match self.word()? {
            "-" => Ok(String::new()),
            word if word.bytes().all(|byte| byte != b'%') => Ok(word.to_owned()),
            word => Ok(percent_decode_str(word).decode_utf8_lossy().into_owned()),
        }
    }

    fn number<T: FromStr>(&mut self) -> Result<T, Unreadable> {
        let word = self.word()?;
        word.parse().map_err(|_| damaged(format!("`{word:.20}` is no number")))
    }

    /// As many `item`s as the line still has.
    fn rest<T>(
        &mut self,
        item: fn(&mut Self) -> Result<T, Unreadable>,
    ) -> Result<Vec<T>, Unreadable> {
        let mut items = Vec::new();
        while self.0.peek().is_some() {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The rest of a kernel's line, unless it no longer fits what the file declares.
    fn parameters(
        &mut self,
        declared: &[Declared],
        types: &Types,
    ) -> Result<Option<Vec<Option<Named>>>, Unreadable> {
        let mut parameters = Vec::with_capacity(declared.len());
        for declared in declared {
            if self.0.next().and_then(fingerprint) != Some(declared.fingerprint()) {
                return Ok(None);
            }
            parameters.push(match (self.name()?, self.number()?) {
                (_, Types::VOID) => None,
                (name, ty) if ty < types.nodes().len() && declared.fits(types.get(ty)) => {
                    Some(Named { name, ty })
                }
                _ => return Ok(None),
            });
        }
        Ok(self.0.next().is_none().then_some(parameters))
    }

    fn member(&mut self) -> Result<Member, Unreadable> {
        let (name, offset, ty) = (self.name()?, self.number()?, self.number()?);
        Ok(Member { name, offset, ty })
    }

    fn shape(&mut self) -> Result<Shape, Unreadable> {
        Ok(match self.word()? {
            "unknown" => Shape::Unknown,
            "bytes" => Shape::Bytes,
            "enum" => Shape::Enum(self.rest(|words| Ok((words.name()?, words.number()?)))?),
            "pointer" => Shape::Pointer { to: self.number()?, constant: self.number::<u8>()? != 0 },
            "array" => Shape::Array { of: self.number()?, len: self.number()? },
            "struct" => Shape::Struct(self.rest(Self::member)?),
            "union" => Shape::Union(self.rest(Self::member)?),
            word => match SCALARS.iter().find(|(name, _)| *name == word) {
                Some(&(_, scalar)) => Shape::Scalar(scalar),
                None => return Err(damaged(format!("`{word:.20}` is no kind of type"))),
            },
        })
    }
}
