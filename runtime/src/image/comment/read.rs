//! From the comment to types, keeping only what still fits the file's declarations.

use std::collections::HashMap;

use device_repr_ptx::module::data;

use super::words::{self, Words};
use super::{DETAILS, END, VERSION};
use crate::image::limits;
use crate::image::ptx::{Declared, Ptx};
use crate::image::typed::{self, Graph, Named, Result, Typed, Variable, damaged};
use crate::model::{Bits, DefaultValue, Id, Scalar, Shape, Types};

/// The types of a PTX file's comment, or else of its arrays. `None` if it has neither.
pub(in crate::image) fn read(ptx: &Ptx) -> Result<Option<Typed>> {
    if let Some(comment) = ptx.comment {
        return Ok(Some(Reader::new(ptx).read_all(&[comment])?.0));
    }
    if ptx.type_arrays.is_empty() {
        return Ok(None);
    }
    let arrays: Vec<_> =
        ptx.type_arrays.iter().map(|text| Ok(data::listed_bytes(text)?)).collect::<Result<_>>()?;
    Ok(Some(Reader::new(ptx).read_all(&texts(&arrays)?)?.0))
}

/// The types in a cubin's arrays, of which it has one for each module that was linked into it.
///
/// `ptx` describes the cubin, which gives only the sizes of parameters. A kernel whose sizes all
/// match gets the rest of its declarations from the arrays.
pub(in crate::image) fn read_arrays(ptx: &mut Ptx, arrays: &[&[u8]]) -> Result<Typed> {
    let (typed, completed) = Reader::new(ptx).read_all(&texts(arrays)?)?;
    for (position, declared) in completed {
        ptx.entries[position].parameters = declared;
    }
    Ok(typed)
}

fn texts(arrays: &[impl AsRef<[u8]>]) -> Result<Vec<&str>> {
    let texts = arrays.iter().map(|array| str::from_utf8(array.as_ref()));
    texts.map(|text| text.map_err(|_| damaged("their array is not UTF-8 text"))).collect()
}

/// Kernels by their position in the file, each with the declarations that a cubin lacks.
type Completed = Vec<(usize, Vec<Declared>)>;

struct Reader<'a> {
    ptx: &'a Ptx<'a>,
    graph: Graph,
    kernels: Vec<Option<Vec<Option<Named>>>>,
    completed: Completed,
    variables: HashMap<&'a str, Variable>,
    /// Whether a kernel's line no longer fits its declaration.
    is_stale: bool,
    /// The namespaces around the types so far, counted for each type anew.
    scopes: usize,
}

impl<'a> Reader<'a> {
    fn new(ptx: &'a Ptx<'a>) -> Self {
        Self {
            ptx,
            graph: Graph::new(),
            kernels: vec![None; ptx.entries.len()],
            completed: Vec::new(),
            variables: HashMap::new(),
            is_stale: false,
            scopes: 0,
        }
    }

    fn read_all(mut self, comments: &[&'a str]) -> Result<(Typed, Completed)> {
        for comment in comments {
            let mut lines = words::lines(comment, self.graph.types.nodes().len() - 1);
            let version = version(lines.next())?;
            if version > VERSION.into() {
                let why_untyped = format!(
                    "the file's types are in format {version}, and this release reads up to \
                     {VERSION}; update device-repr"
                );
                return Ok((Typed::none(Some(why_untyped)), Vec::new()));
            }
            self.read_types(&mut lines)?;
            if lines.next().and_then(|mut line| line.word().ok()) == Some(DETAILS) {
                self.read_details(&mut lines)?;
            }
        }
        self.finish()
    }

    fn read_types(&mut self, lines: &mut impl Iterator<Item = Words<'a>>) -> Result<()> {
        for mut line in lines {
            match line.word()? {
                "t" => {
                    let (name, size, shape) = (line.name()?, line.number()?, line.shape()?);
                    self.graph.admit(&name, size, shape)?;
                }
                "k" => {
                    if let Some(&position) = self.ptx.positions.get(line.word()?) {
                        self.is_stale |= !self.read_kernel(position, &mut line)?;
                    }
                }
                "v" => {
                    let (symbol, ty) = (line.word()?, line.ty()?);
                    self.variables.insert(symbol, Variable { ty, is_const: false });
                }
                END => return Ok(()),
                DETAILS => break,
                other => return Err(damaged(format!("a line begins with `{other:.20}`"))),
            }
        }
        Err(damaged("the comment is cut short"))
    }

    /// Reads the rest of a kernel's line, and returns whether it fits what the file declares.
    fn read_kernel(&mut self, position: usize, line: &mut Words) -> Result<bool> {
        let (types, in_file) = (&self.graph.types, &self.ptx.entries[position].parameters);
        let mut parameters = Vec::with_capacity(in_file.len());
        let mut completed = Vec::new();
        for known in in_file {
            let Some(declared) = line.fingerprint().and_then(|stored| known.matched_with(stored))
            else {
                return Ok(false);
            };
            if known.align.is_none() {
                completed.push(declared);
            }
            let (name, ty) = (line.name()?, line.ty()?);
            let is_typed = ty != Types::VOID;
            if is_typed && !types.find(ty).is_some_and(|ty| declared.fits(ty)) {
                return Ok(false);
            }
            parameters.push(is_typed.then_some(Named { name, ty }));
        }
        if !line.is_finished() {
            return Ok(false);
        }
        self.kernels[position] = typed::if_any_typed(parameters);
        if !completed.is_empty() {
            self.completed.push((position, completed));
        }
        Ok(true)
    }

    fn read_details(&mut self, lines: &mut impl Iterator<Item = Words<'a>>) -> Result<()> {
        for mut line in lines {
            match line.word()? {
                END => return Ok(()),
                "s" => {
                    let id = self.existing(line.ty()?)?;
                    let scope = line.rest(Words::name)?;
                    self.scopes += scope.len();
                    limits::SCOPES.check(self.scopes)?;
                    self.graph.types.details_mut(id).scope = scope;
                }
                "a" => {
                    let id = self.existing(line.ty()?)?;
                    if !self.graph.set_align(id, line.number()?) {
                        return Err(damaged("a type contradicts its alignment"));
                    }
                }
                "b" => self.read_bits(&mut line)?,
                kind @ ("x" | "d" | "i") => self.read_answer(kind, &mut line)?,
                "c" => {
                    if let Some(variable) = self.variables.get_mut(line.word()?) {
                        variable.is_const = true;
                    }
                }
                "n" => _ = self.graph.types.enumerators.insert(line.name()?, line.name()?),
                // A later release may add kinds of detail.
                _ => {}
            }
        }
        Err(damaged("the comment is cut short"))
    }

    fn read_answer(&mut self, kind: &str, line: &mut Words) -> Result<()> {
        let id = self.existing(line.ty()?)?;
        let ty = self.graph.types.get(id);
        let mut answers = ty.details.answers.clone();
        let is_possible = match kind {
            "x" => ty.allows_align(*answers.align.insert(line.number()?)),
            "d" => {
                answers.default = DefaultValue::from_word(line.word()?);
                match &answers.default {
                    Some(DefaultValue::Bytes(bytes)) => bytes.len() <= ty.size,
                    other => other.is_some(),
                }
            }
            _ => {
                answers.is_signed = Some(line.number::<u8>()? != 0);
                ty.scalar() == Some(Scalar::Integer)
            }
        };
        if !is_possible {
            return Err(damaged("a type contradicts its details"));
        }
        self.graph.types.details_mut(id).answers = answers;
        Ok(())
    }

    fn read_bits(&mut self, line: &mut Words) -> Result<()> {
        let id = self.existing(line.ty()?)?;
        let bits = Bits { first: line.number()?, width: line.number()?, declared: line.ty()? };
        let ty = self.graph.types.get(id);
        let is_possible = ty.scalar() == Some(Scalar::BitField)
            && bits.first < 8
            && bits.first.saturating_add(bits.width).div_ceil(8) == ty.size
            && bits.declared < id;
        if !is_possible {
            return Err(damaged("a bit-field contradicts its size"));
        }
        self.graph.types.details_mut(id).bits = Some(bits);
        Ok(())
    }

    fn existing(&self, id: Id) -> Result<Id> {
        let ty = self.graph.types.find(id);
        Ok(ty.ok_or_else(|| damaged("a reference leads to no type"))?.id)
    }

    fn finish(self) -> Result<(Typed, Completed)> {
        for node in self.graph.types.nodes() {
            if let Shape::Pointer { to, .. } = node.shape {
                self.existing(to)?;
            }
        }
        let types = self.graph.types;
        let mut variables = HashMap::new();
        for (symbol, declared) in &self.ptx.variables {
            if let Some(&variable) = self.variables.get(symbol)
                && types.find(variable.ty).is_some_and(|ty| ty.size == declared.size)
            {
                variables.insert(symbol.to_string(), variable);
            }
        }
        let why_untyped = if self.is_stale {
            "the attached types do not fit this kernel; annotate the file again"
        } else {
            "the debug types do not describe this kernel"
        };
        let why_untyped = Some(why_untyped.to_owned());
        Ok((Typed { types, kernels: self.kernels, variables, why_untyped }, self.completed))
    }
}

/// The number on a comment's first line.
fn version(line: Option<Words>) -> Result<u64> {
    let number = line.and_then(|mut line| {
        line.word().ok()?;
        line.number().ok()
    });
    number.filter(|&version| version > 0).ok_or_else(|| damaged("the first line has no version"))
}
