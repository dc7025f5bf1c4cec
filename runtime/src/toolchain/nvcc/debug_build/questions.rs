//! Asks cicc for what debug types leave out: alignments, default values and the sign of `char`.
//!
//! Each question is a line of C++ after the source, with a mistake whose message holds the answer. So
//! a question that cannot be answered costs no other its answer, and no code is generated. Whatever
//! goes wrong here leaves a detail unknown, and never fails the build.

use std::collections::HashMap;
use std::fmt::Write;

use super::default_value::{self, Part, member_pointer_questions};
use super::paths::{self, Start};
use crate::image::{Signatures, known};
use crate::model::{Answers, DefaultValue, Id, Scalar, Shape, Type};

/// They let cicc give every message, and let the questions name private members and types.
pub(super) const OPTIONS: [&str; 4] =
    ["--error_limit", "100000000", "--diag_suppress", "265,269,308,330,410"];

const PRELUDE: &str = "
# 1 \"questions\"
namespace device_repr_questions {
typedef unsigned long long Number;
template <Number question, Number value> struct DeviceReprAnswer {};
";

/// How a message begins to name an answer. The line of source that it repeats has no quote.
const ANSWER: &str = "\"device_repr_questions::DeviceReprAnswer<";

/// `#error` ends the run before the templates of the kernels are instantiated.
const END: &str = "}\n#error\n";

/// What is known of the types of `signatures`. `compile` gives the messages for some C++.
pub(super) fn ask(
    signatures: &Signatures,
    compile: impl Fn(&str) -> String,
) -> HashMap<Id, Answers> {
    let mut known = HashMap::new();
    for start in [Start::Kernel, Start::TypeName] {
        let mut text = [PRELUDE, paths::PRELUDE, default_value::PRELUDE].concat();
        let (mut subjects, mut records) = (Vec::new(), Vec::new());
        for (ty, path) in paths::all(signatures, start) {
            _ = writeln!(text, "typedef Bare<{path}>::type T{};", ty.id);
            subjects
                .extend(ty.members().iter().filter_map(|m| Subject::of_bit_field(ty.get(m.ty))));
            records.extend(Subject::of_record(ty));
        }
        subjects.extend(records);
        subjects.retain(|subject| !known.contains_key(&subject.ty.id));
        if subjects.is_empty() {
            break;
        }
        let mut questions = Vec::new();
        for subject @ Subject { ty, name, parts } in &subjects {
            if parts.is_some() {
                _ = writeln!(text, "constexpr {name} v{}{{}};", ty.id);
            }
            for question in subject.questions() {
                let number = questions.len();
                _ = writeln!(text, "int q{number} = DeviceReprAnswer<{number}, ({question})>();");
                questions.push(question);
            }
        }
        let messages = compile(&(text + END));
        let values: HashMap<_, _> = (messages.split(ANSWER).skip(1))
            .filter_map(parse_answer)
            .filter_map(|(number, value)| Some((questions.get(number)?.as_str(), value)))
            .collect();
        for subject in subjects {
            if let Some(answers) = subject.answers(&|question| values.get(question).copied()) {
                if let Some(DefaultValue::Bytes(bytes)) = &answers.default {
                    add_anonymous(subject.ty, bytes, &mut known);
                }
                known.insert(subject.ty.id, answers);
            }
        }
    }
    known
}

/// No question can name an anonymous union. Its default value is a part of `bytes`, that of `ty`.
fn add_anonymous(ty: Type, bytes: &[u8], known: &mut HashMap<Id, Answers>) {
    for member in ty.members().iter().filter(|member| member.name.is_anonymous()) {
        let inner = ty.get(member.ty);
        let own: Vec<_> = bytes.iter().copied().skip(member.offset).take(inner.size).collect();
        // Only one member of a union is in use, and `bytes` say nothing of the others.
        if own.iter().all(|&byte| byte == 0) || matches!(ty.shape, Shape::Struct(_)) {
            add_anonymous(inner, &own, known);
            known.entry(inner.id).or_default().default = Some(DefaultValue::from_bytes(own));
        }
    }
}

/// Reads the start of `7ULL, 16ULL>" to "int" exists`.
fn parse_answer(text: &str) -> Option<(usize, u64)> {
    let (question, value) = text.split_once('>')?.0.split_once(',')?;
    let number = |text: &str| text.trim().trim_end_matches(['U', 'L']).parse::<u64>().ok();
    Some((number(question)?.try_into().ok()?, number(value)?))
}

/// A type to ask about.
struct Subject<'a> {
    ty: Type<'a>,
    /// The C++ for it.
    name: String,
    /// Those of a constant of this type, which is called `v` and the type's id.
    parts: Option<Part>,
}

impl<'a> Subject<'a> {
    fn of_record(ty: Type<'a>) -> Option<Self> {
        let is_record = matches!(ty.shape, Shape::Struct(_) | Shape::Union(_) | Shape::Bytes);
        let is_cuda_type = known::vector(&ty.name).is_some() && ty.details.scope.is_empty();
        if !is_record || is_cuda_type {
            return None;
        }
        Some(Self { ty, name: format!("T{}", ty.id), parts: Part::of(ty, &format!("v{}", ty.id)) })
    }

    /// The type that the bit-field `ty` is declared with, if that does not say its sign.
    fn of_bit_field(ty: Type<'a>) -> Option<Self> {
        let ty = ty.get(ty.details.bits?.declared);
        let name = format!("T{}", ty.id);
        (ty.scalar() == Some(Scalar::Integer)).then_some(Self { ty, name, parts: None })
    }

    fn own_questions(&self) -> [String; 3] {
        let name = &self.name;
        let last = if self.ty.scalar().is_some() {
            format!("({name})-1 < ({name})0")
        } else {
            format!("__is_trivially_constructible({name})")
        };
        [format!("sizeof({name})"), format!("alignof({name})"), last]
    }

    fn questions(&self) -> Vec<String> {
        let of_parts = self.parts.iter().flat_map(Part::expressions).map(str::to_owned);
        let of_members = member_pointer_questions(self.ty, &self.name);
        self.own_questions().into_iter().chain(of_members).chain(of_parts).collect()
    }

    /// `None` if the compiler has not found the type.
    fn answers(&self, value_of: &impl Fn(&str) -> Option<u64>) -> Option<Answers> {
        let [size, align, last] = self.own_questions().map(|question| value_of(&question));
        let (size, align) = (usize::try_from(size?).ok()?, usize::try_from(align?).ok()?);
        if size != self.ty.size || !self.ty.allows_align(align) {
            return None;
        }
        if self.ty.scalar().is_some() {
            return Some(Answers { is_signed: Some(last? == 1), ..Answers::default() });
        }
        let has_no_member_pointer = (member_pointer_questions(self.ty, &self.name).iter())
            .all(|question| value_of(question) == Some(1));
        let default = match &self.parts {
            // Without those, a constructor or an initialiser anywhere in it, `T{}` is all zeros.
            _ if last == Some(1) && has_no_member_pointer => DefaultValue::Bytes(Vec::new()),
            Some(parts) => parts.value(size, value_of),
            None => DefaultValue::NoConstant,
        };
        Some(Answers { align: Some(align), default: Some(default), is_signed: None })
    }
}
