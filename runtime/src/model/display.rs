//! Spells a type as its language does, and draws its layout.

use std::fmt;

use device_repr_core::__private::Outline;

use super::{Constness, Shape, Through, Type};

/// The language whose declarations a row imitates.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Language {
    Rust,
    Cuda,
}

impl Language {
    /// `name: Type` for Rust, and `type name[4]` for CUDA. Either may have no name.
    pub(crate) fn declare(self, name: &str, ty: Type<'_>) -> String {
        match self {
            Self::Rust if ty.name.is_empty() => name.to_owned(),
            Self::Rust if name.is_empty() => ty.to_string(),
            Self::Rust => format!("{name}: {ty}"),
            Self::Cuda => {
                let Spelling { before, after } = ty.spell(0);
                format!("{before} {name}{after}").trim().to_owned()
            }
        }
    }
}

/// What a C++ declaration has before the name and after it, such as `float` and `[2][3]`.
struct Spelling {
    before: String,
    after: String,
}

impl Type<'_> {
    fn spell(self, depth: usize) -> Spelling {
        let is_unnamed_array =
            |ty: Type| ty.name.is_empty() && matches!(ty.shape, Shape::Array { .. });
        let before = match self.shape {
            _ if !self.name.is_empty() => self.name.clone(),
            // A damaged file can make a pointer point to itself.
            _ if depth > 16 => "...".to_owned(),
            Shape::Pointer { to, constness } => {
                let pointee = self.get(to);
                let Spelling { before, after } = pointee.spell(depth + 1);
                let is_pointer = pointee.name.is_empty() && pointee.pointee().is_some();
                match constness {
                    Constness::Const if is_pointer => format!("{before} const*"),
                    Constness::Const => format!("const {before}{after}*"),
                    Constness::Mutable | Constness::Unknown => format!("{before}{after}*"),
                }
            }
            Shape::Array { .. } => {
                let (mut element, mut lengths) = (self, String::new());
                while let (Shape::Array { of, len }, "") = (&element.shape, element.name.as_str()) {
                    lengths += &format!("[{len}]");
                    element = self.get(*of);
                }
                let before = element.spell(depth + 1).before;
                // The lengths in `float[4]*[2]` stay together.
                if !element.layers(Through::ArraysAndPointers).any(is_unnamed_array) {
                    return Spelling { before, after: lengths };
                }
                before + &lengths
            }
            Shape::Union(_) | Shape::Variants(_) => "union".to_owned(),
            Shape::Enum(_) => "enum".to_owned(),
            _ => "struct".to_owned(),
        };
        Spelling { before, after: String::new() }
    }

    /// Draws a row for each field, gap and enumerator of a kernel's type that lies at offset `base`.
    pub fn draw(self, base: usize, outline: &mut Outline) -> fmt::Result {
        let ty = self.innermost(Through::Arrays);
        if let Shape::Enum(values) = &ty.shape {
            return values.iter().try_for_each(|(name, value)| outline.value(name, *value));
        }
        for (range, member) in ty.contents() {
            let start = base + range.start;
            match member {
                _ if outline.is_full() => break,
                None => outline.padding(start..base + range.end)?,
                Some(member) => {
                    let field = ty.get(member.ty);
                    let label = Language::Cuda.declare(member.name.as_str(), field);
                    outline.part(start, label, |below| field.draw(start, below))?;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Spelling { before, after } = self.spell(0);
        write!(f, "{before}{after}")
    }
}
