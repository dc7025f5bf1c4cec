//! Puts each value of an argument at its place in the parameter: by the kernel's type where the PTX
//! has types, and else by C's rules.
//!
//! Without types, a pointer has 8 bytes, `true` and `false` have 1, and a number or `_` has 4. The
//! fields must come to the parameter's size, and a name only labels its field in the report. With
//! types, a field may be given by index, as in `shape={0=1000}`. Lists nest 32 deep.

use device_repr::__private::{__Field as Field, __Kind as Kind, __Type as Type, Bytes, gaps};
use device_repr::{DeviceLayout, DevicePointer, DryRun, Parameter, Signature};

use super::listed;
use super::syntax::{self, Item, Written};
use super::value::{Slot, Value};

/// The most bytes that a kernel's parameters can have.
const MAX_SIZE: usize = 32_764;

/// A buffer among the arguments.
pub struct Buffer {
    /// Such as "argument 1, `scene.pixels`".
    pub label: String,
    pub pointer: DevicePointer<u8>,
    pub bytes: usize,
}

/// Adds the argument at `index` to `launch`, and returns its buffers.
pub fn add(
    launch: &mut DryRun,
    signature: &Signature,
    index: usize,
    text: &str,
) -> Result<Vec<Buffer>, String> {
    let (parameter, ty) = (&signature.parameters()[index], Type::of_parameter(signature, index));
    let argument = Argument { number: index + 1, parameter };
    let refuse = |problem| argument.refuse("", problem);
    let mut notes = Vec::new();
    let placed = match syntax::parse(text).map_err(refuse)? {
        Written::Value(text) => match whole(ty).read(text).map_err(refuse)? {
            Value::Unknown => {
                launch.unknown_arg();
                return Ok(Vec::new());
            }
            value => vec![Placed { path: String::new(), offset: 0, size: ty.size(), value }],
        },
        Written::List(_) if ty.size() > MAX_SIZE => {
            return Err(refuse(format!(
                "no launch takes more than {MAX_SIZE} bytes; write _ for it"
            )));
        }
        Written::List(items) if ty.kind() == Kind::Bytes => {
            let placed = argument.untyped(&items)?;
            notes.extend(argument.padding_note(&placed));
            placed
        }
        list => argument.typed(&list, ty, "", 0)?,
    };
    notes.extend(argument.unknown_note(&placed));

    let (mut fields, mut buffers) = (Vec::new(), Vec::new());
    for placed in placed {
        let (layout, bits) = match placed.value {
            Value::Unknown | Value::Float => continue,
            Value::Integer(integer, layout) => (layout, integer as u128),
            Value::Null => (DevicePointer::<u8>::LAYOUT, 0),
            Value::Buffer { .. } if !placed.offset.is_multiple_of(8) => {
                let problem = "the dry run cannot follow a packed struct's unaligned pointer; \
                               write _ for it";
                return Err(argument.refuse(&placed.path, problem.into()));
            }
            Value::Buffer { is_mutable, bytes, misalignment } => {
                let start =
                    if is_mutable { launch.buffer_mut(bytes) } else { launch.buffer(bytes) };
                let pointer = launch.misalign(start, misalignment);
                buffers.push(Buffer { label: argument.label_of(&placed), pointer, bytes });
                (DevicePointer::<u8>::LAYOUT, pointer.address().into())
            }
        };
        fields.push(Field { path: placed.path, offset: placed.offset, layout, bits });
    }
    launch.__arg_of_fields(fields, notes);
    Ok(buffers)
}

/// A parameter that is given without braces takes any value of its size, as it does in plain PTX.
fn whole(ty: Type) -> Slot {
    let kind = match ty.kind() {
        Kind::Bool | Kind::Integer { .. } => Kind::Integer { is_signed: None },
        kind @ (Kind::Enum(_) | Kind::Float | Kind::Pointer) => kind,
        _ if ty.size().is_power_of_two() && ty.size() <= 16 => Kind::Bytes,
        Kind::Bytes => Kind::Struct,
        kind => kind,
    };
    Slot { noun: "parameter", kind, size: ty.size() }
}

/// A value and the bytes of the parameter that it is for.
struct Placed {
    /// Such as `.layers[1].n`. It is empty for the whole parameter, and for a field without a name.
    path: String,
    offset: usize,
    size: usize,
    value: Value,
}

/// The values of a list or of one item, laid out by C's rules from offset 0.
struct Laid {
    placed: Vec<Placed>,
    size: usize,
    align: usize,
}

struct Argument<'a> {
    number: usize,
    parameter: &'a Parameter,
}

impl Argument<'_> {
    /// Places `written` in the part of the parameter that has `path` and `offset`, and the type `ty`.
    fn typed(
        &self,
        written: &Written,
        ty: Type,
        path: &str,
        offset: usize,
    ) -> Result<Vec<Placed>, String> {
        let refuse = |problem| self.refuse(path, problem);
        let noun = if path.is_empty() { "parameter" } else { "field" };
        let slot = Slot { noun, kind: ty.kind(), size: ty.size() };
        let items = match written {
            Written::Value(text) => {
                let value = slot.read(text).map_err(refuse)?;
                return Ok(vec![Placed { path: path.into(), offset, size: slot.size, value }]);
            }
            Written::List(items) => items,
        };
        slot.check_takes_values().map_err(refuse)?;
        if !matches!(slot.kind, Kind::Struct | Kind::Array) {
            return Err(refuse(format!(
                "the {noun} is a `{ty}`, which has no fields to list; give one value, or _"
            )));
        }
        let parts = ty.parts();
        let names = Vec::from_iter(parts.iter().map(|(name, ..)| match name.as_str() {
            "" => "(anonymous)",
            name => name,
        }));
        let given = assign(items, &names, ty).map_err(refuse)?;
        let mut placed = Vec::new();
        for (((_, start, part), name), written) in parts.iter().zip(names).zip(given) {
            let path = match slot.kind {
                Kind::Array => format!("{path}[{name}]"),
                _ => format!("{path}.{name}"),
            };
            let written = written.unwrap_or(&Written::Value("_"));
            placed.extend(self.typed(written, *part, &path, offset + start)?);
        }
        Ok(placed)
    }

    /// Places `items` in a parameter of which only the size and the alignment are known.
    fn untyped(&self, items: &[Item]) -> Result<Vec<Placed>, String> {
        let Laid { placed, mut size, align } = self.lay_out(items, "")?;
        let (wanted, wanted_align) =
            (self.parameter.size(), self.parameter.align().unwrap_or(align));
        // A larger alignment pads the end, unless it is an inner struct's: that may move fields.
        if items.iter().all(|item| matches!(item.written, Written::Value(_))) {
            size = size.next_multiple_of(wanted_align.max(1));
        }
        let cause = if size.max(1) != wanted.max(1) {
            format!("the fields come to {}, and the parameter has {wanted}", Bytes(size))
        } else if align > wanted_align {
            format!("the fields are aligned to {align}, and the parameter only to {wanted_align}")
        } else {
            return Ok(placed);
        };
        let problem = format!(
            "{cause}; the PTX does not have the struct's type, so list every field in order, with a \
             suffix on each number or _ that is not 4 bytes wide, as in 1000u64, 7u8 or _u64; or \
             build the PTX with `device-repr nvcc`"
        );
        Err(self.refuse("", problem))
    }

    fn lay_out(&self, items: &[Item], path: &str) -> Result<Laid, String> {
        let mut list = Laid { placed: Vec::new(), size: 0, align: 1 };
        for (index, item) in items.iter().enumerate() {
            let path = match item.name {
                Some(name) => format!("{path}.{name}"),
                None if path.is_empty() => String::new(),
                None => format!("{path}[{index}]"),
            };
            let Laid { placed, size, align } = match &item.written {
                Written::List(items) => self.lay_out(items, &path)?,
                Written::Value(text) => {
                    let slot @ Slot { size, .. } = Slot::implied_by(text);
                    let value = slot.read(text).map_err(|problem| self.refuse(&path, problem))?;
                    Laid {
                        placed: vec![Placed { path, offset: 0, size, value }],
                        size,
                        align: size,
                    }
                }
            };
            let start = list.size.next_multiple_of(align);
            list.placed
                .extend(placed.into_iter().map(|it| Placed { offset: start + it.offset, ..it }));
            (list.size, list.align) = (start + size, list.align.max(align));
        }
        // An empty C++ struct takes a byte.
        list.size = list.size.max(1).next_multiple_of(list.align);
        Ok(list)
    }

    /// A `size_t` that is written without its suffix often leaves the struct's size as it is.
    fn padding_note(&self, placed: &[Placed]) -> Option<String> {
        let taken = placed.iter().map(|it| it.offset..it.offset + it.size);
        let padding = gaps(taken, self.parameter.size());
        (!padding.is_empty() && !placed.is_empty()).then(|| {
            format!(
                "what depends on bytes {} of argument {}, which are taken for padding; a number of \
                 8 bytes needs a suffix, as in 1000u64",
                listed(padding.iter().map(|gap| format!("{gap:?}"))),
                self.number
            )
        })
    }

    fn unknown_note(&self, placed: &[Placed]) -> Option<String> {
        let unknown = placed.iter().filter(|it| matches!(it.value, Value::Unknown));
        let names = Vec::from_iter(unknown.map(|it| {
            self.name(&it.path).unwrap_or_else(|| format!("the field at byte {}", it.offset))
        }));
        let verb = if names.len() == 1 { "has" } else { "have" };
        (!names.is_empty()).then(|| {
            let (names, number) = (listed(names.into_iter()), self.number);
            format!("what depends on {names} of argument {number}, which {verb} no value")
        })
    }

    /// `scene.lights` in backquotes, or as much of that as is known.
    fn name(&self, path: &str) -> Option<String> {
        let name = format!("{}{path}", self.parameter.name().unwrap_or(""));
        (!name.is_empty()).then(|| format!("`{}`", name.trim_start_matches('.')))
    }

    fn label(&self, path: &str) -> String {
        match self.name(path) {
            Some(name) => format!("argument {}, {name}", self.number),
            None => format!("argument {}", self.number),
        }
    }

    fn label_of(&self, placed: &Placed) -> String {
        if placed.path.is_empty() && placed.size < self.parameter.size() {
            return format!("{} at byte {}", self.label(""), placed.offset);
        }
        self.label(&placed.path)
    }

    fn refuse(&self, path: &str, problem: String) -> String {
        format!("{}: {problem}", self.label(path))
    }
}

/// What `items` give for each of the `names` of `ty`. As in C, an item without a name is for the
/// field after that of the item before it.
fn assign<'a>(
    items: &'a [Item<'a>],
    names: &[&str],
    ty: Type,
) -> Result<Vec<Option<&'a Written<'a>>>, String> {
    let noun = if ty.kind() == Kind::Array { "element" } else { "field" };
    let all = || match names {
        [] => "none".to_owned(),
        [first, .., last] if ty.kind() == Kind::Array => format!("{first} to {last}"),
        _ => listed(names.iter().map(|name| format!("`{name}`"))),
    };
    if items.len() != names.len() && items.iter().all(|item| item.name.is_none()) {
        let (wanted, given) = (names.len(), items.len());
        let plural = if wanted == 1 { "" } else { "s" };
        let fix = match names.first() {
            Some(first) => {
                format!(
                    "give a value or _ for each of {}, or name some, as in {{{first}=_}}",
                    all()
                )
            }
            None => "write {} for it".to_owned(),
        };
        return Err(format!("`{ty}` has {wanted} {noun}{plural} and was given {given}; {fix}"));
    }
    let (mut given, mut index) = (vec![None; names.len()], 0);
    for item in items {
        if let Some(name) = item.name {
            // A struct's own field hides one of a base, which lies before it.
            index = names.iter().rposition(|it| *it == name).ok_or_else(|| {
                let is_path = name.contains(['.', '[']);
                let nest = if is_path { ", and what they hold goes in inner braces" } else { "" };
                format!("`{ty}` has no {noun} `{name}`; its {noun}s are {}{nest}", all())
            })?;
        }
        let Some(slot) = given.get_mut(index) else {
            return Err(format!(
                "a value follows the last {noun} of `{ty}`; name it, or remove it"
            ));
        };
        if slot.replace(&item.written).is_some() {
            return Err(format!("`{}` is given twice; remove one", names[index]));
        }
        index += 1;
    }
    Ok(given)
}
