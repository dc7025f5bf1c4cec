//! The value of `T{}`, asked for number by number, since C++ gives no constant's bytes.

use std::collections::HashSet;

use crate::model::{DefaultValue, Member, MemberName, Scalar, Shape, Type};

/// The most members and elements of a type that are asked for.
const MOST_PARTS: usize = 2048;

/// What the expressions of [`Part::Number`] and of [`member_pointer_questions`] use.
pub(super) const PRELUDE: &str = "
template <class T> constexpr Number integer(T value) { return (Number)value; }
template <class M, class C> constexpr Number integer(M C::* value) { return value == nullptr ? ~0ull : throw 0; }
template <class M, class C> char as_number(M C::*);
long long as_number(long long);
template <class T> constexpr Number pointer(T value) { return value == nullptr ? 0 : throw 0; }
template <class To, class T> constexpr Number bits(T value) { return __builtin_bit_cast(To, value); }
";

/// Questions that are all answered with 1 if `ty`, which C++ calls `name`, holds no pointer to a member.
/// Such a pointer is -1 when it is null, and the debug types call it a `long`.
pub(super) fn member_pointer_questions(ty: Type, name: &str) -> Vec<String> {
    let (mut pending, mut seen) = (vec![(ty, format!("(*({name}*)0)"))], HashSet::new());
    let mut questions = Vec::new();
    while let Some((ty, place)) = pending.pop() {
        match &ty.shape {
            Shape::Scalar(Scalar::Signed) if ty.size == 8 => {
                // The first `sizeof` fails for a wrong name, which cicc lets pass as an argument.
                questions.push(format!("sizeof({place}) == sizeof(as_number({place}))"));
            }
            &Shape::Array { of, .. } => pending.push((ty.get(of), format!("{place}[0]"))),
            Shape::Struct(members) | Shape::Union(members) if seen.insert(ty.id) => {
                let mut names = HashSet::new();
                for member in members.iter().rev() {
                    let place = match member.name.as_str() {
                        "" => place.clone(),
                        name if names.insert(name) => format!("{place}.{name}"),
                        // A later field hides this one.
                        _ => "unnameable".to_owned(),
                    };
                    pending.push((ty.get(member.ty), place));
                }
            }
            _ => {}
        }
    }
    questions
}

/// A value, as the numbers that it is made of.
pub(super) enum Part {
    /// `width` bits from bit `first` of the whole on, which are the lowest of `expression`.
    Number {
        expression: String,
        first: usize,
        width: usize,
    },
    All(Vec<Part>),
    /// The members of a union. Only the one that is in use has a value.
    OneOf(Vec<Part>),
}

impl Part {
    /// The parts of `constant`, which has the type `ty`. `None` if they are too many.
    pub fn of(ty: Type, constant: &str) -> Option<Self> {
        Self::new(ty, constant, 0, &mut 0)
    }

    fn new(ty: Type, place: &str, offset: usize, count: &mut usize) -> Option<Self> {
        const UNKNOWN: Part = Part::OneOf(Vec::new());
        *count += 1;
        if *count > MOST_PARTS {
            return None;
        }
        let number = |expression, first, width| Self::Number {
            expression,
            first: 8 * offset + first,
            width,
        };
        Some(match (&ty.shape, ty.details.bits) {
            (&Shape::Array { of, len }, _) => {
                let element = |index| {
                    let offset = offset + index * ty.get(of).size;
                    Self::new(ty.get(of), &format!("{place}[{index}]"), offset, count)
                };
                Self::All((0..len).map(element).collect::<Option<_>>()?)
            }
            (Shape::Struct(members) | Shape::Union(members), _) => {
                let (mut parts, mut names) = (Vec::new(), HashSet::new());
                for Member { name, offset: own_offset, ty: id } in members {
                    if *name == MemberName::Spare {
                        continue;
                    }
                    // Two fields of one name are a base's and one that hides it.
                    if !name.is_anonymous() && !names.insert(name) {
                        return Some(UNKNOWN);
                    }
                    let place =
                        if name.is_anonymous() { place } else { &format!("{place}.{name}") };
                    parts.push(Self::new(ty.get(*id), place, offset + own_offset, count)?);
                }
                let is_union = matches!(ty.shape, Shape::Union(_)) && !parts.is_empty();
                if is_union { Self::OneOf(parts) } else { Self::All(parts) }
            }
            (Shape::Pointer { .. }, _) => number(format!("pointer({place})"), 0, 64),
            (_, Some(bits)) if bits.width <= 64 => {
                number(format!("integer({place})"), bits.first, bits.width)
            }
            (Shape::Scalar(Scalar::BitField), _) => UNKNOWN,
            (Shape::Scalar(scalar), _) if scalar.is_float() => {
                let integer = match ty.size {
                    1 => "unsigned char",
                    2 => "unsigned short",
                    4 => "unsigned",
                    _ => "Number",
                };
                number(format!("bits<{integer}>({place})"), 0, 8 * ty.size)
            }
            (Shape::Scalar(_) | Shape::Enum(_), _) if ty.size <= 8 => {
                number(format!("integer({place})"), 0, 8 * ty.size)
            }
            (Shape::Scalar(_), _) => Self::All(vec![
                number(format!("integer({place})"), 0, 64),
                number(format!("integer({place} >> 64)"), 64, 64),
            ]),
            _ => UNKNOWN,
        })
    }

    pub fn expressions(&self) -> Vec<&str> {
        match self {
            Self::Number { expression, .. } => vec![expression],
            Self::All(parts) | Self::OneOf(parts) => {
                parts.iter().flat_map(Self::expressions).collect()
            }
        }
    }

    /// The value of `size` bytes that the expressions make, if `value_of` has all that are needed.
    pub fn value(&self, size: usize, value_of: &impl Fn(&str) -> Option<u64>) -> DefaultValue {
        let Some(set_bits) = self.set_bits(value_of) else {
            return DefaultValue::NoConstant;
        };
        let mut bytes = vec![0; size];
        for bit in set_bits {
            bytes[bit / 8] |= 1 << (bit % 8);
        }
        DefaultValue::from_bytes(bytes)
    }

    fn set_bits(&self, value_of: &impl Fn(&str) -> Option<u64>) -> Option<Vec<usize>> {
        match self {
            Self::Number { expression, first, width } => {
                let value = value_of(expression)?;
                let set = (0..*width).filter(|&bit| bit < 64 && (value >> bit) & 1 == 1);
                Some(set.map(|bit| first + bit).collect())
            }
            Self::All(parts) => {
                let all: Option<Vec<_>> =
                    parts.iter().map(|part| part.set_bits(value_of)).collect();
                Some(all?.concat())
            }
            // A member without numbers has a value even if it is not the one in use.
            Self::OneOf(parts) => (parts.iter())
                .filter(|part| !part.expressions().is_empty())
                .find_map(|part| part.set_bits(value_of)),
        }
    }
}
