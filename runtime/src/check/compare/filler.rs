//! Filler: fields that someone declared only to take up space.
//!
//! A name can only suggest that a field is filler, since convolutions have a `pad` and private
//! members an underscore. So each field gets a [`Role`] from its name, and what lies opposite it
//! decides: **two things that both look like filler are not compared, and all else is.**
//!
//! | The field's name | Opposite padding or `_pad` | Opposite data |
//! |---|---|---|
//! | like `_pad`, `_unused`, `_reserved0`; in C++ also `reserved` | no finding | It counts as padding, unless the names agree, as `_pad_h` and `pad_h` do. |
//! | like `pad`, `pad0`, `m_pad`, `unused`, `rsvd` | no finding | It is compared. |
//! | like `tail_pad`, a number called `spare`, or a short `_p0` among names without an underscore | at most a warning | It is compared. |
//! | like `n_pad` or `reserved_count`, for an integer, a `bool` or an enum | It is data opposite padding, and a warning opposite `_pad`. | It is compared. |
//! | anything else | It is data. A C++ byte array that just fills the gap is only `possible-filler`. | It is compared. |
//!
//! `tail_pad` and `_p0` are filler opposite `pad0` too. A C++ number called `padding` is data,
//! except opposite a `_pad`. Two fields that are both called `pad` are refused if their widths
//! differ, and are `possible-filler` if their types do, but the kernel's `float pad` is taken for
//! filler. Rust's `_unused` or `_reserved` opposite data is only `possible-filler`, since it may
//! mirror a field that Rust has no use for. So is its `_pad_h` opposite a `pad_h` of another type.

use super::piece::{Piece, Side};
use super::spelling::{are_alike, words};
use super::{Mismatch, Outcome, is_byte_array, types_differ};
use crate::model::{Member, MemberName, Scalar, Shape, Type};
use crate::report::Rule;

const FILLER_WORDS: [&str; 8] =
    ["pad", "padding", "unused", "dummy", "reserved", "rsvd", "filler", "spare"];

/// What a filler's name may say besides: where the filler is, what it is made of, or what it is for.
const WORDS_ABOUT_FILLER: &str = "align alignment bits byte bytes end explicit extra field for future \
                                  struct tail to trailing word";

/// How much a piece looks like filler, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Role {
    Data,
    /// `padding`, `tail_pad`, `_p0`. It is filler only opposite filler.
    LikelyData,
    /// `pad`, `pad0`, `unused`. It is data only opposite data.
    LikelyFiller,
    /// `_pad`, and the kernel's `reserved`. It counts as padding.
    DeclaredFiller,
    /// The compiler's padding.
    Padding,
}

impl Role {
    /// The role of `member`, a field of `parent`.
    pub fn of(member: &Member, parent: Type, side: Side) -> Self {
        let (name, ty) = (member.name.as_str(), parent.get(member.ty));
        if member.name == MemberName::Spare {
            return Self::LikelyFiller;
        }
        let words = plain_words(&member.name);
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let is_filler_word = |word: &&str| FILLER_WORDS.contains(word);
        let is_one_filler_word = words.len() == 1 && is_filler_word(&words[0]);

        // Rust holds `int mode : 3, _pad : 5` in one integer, so no bit-field counts as padding.
        if ty.scalar() == Some(Scalar::BitField) {
            let is_unused = is_one_filler_word && !is_also_a_parameter(&words);
            return if is_unused { Self::LikelyFiller } else { Self::Data };
        }
        let starts_as_filler = words.first().is_some_and(|w| is_filler_word(w) || *w == "align");
        if (name.starts_with('_') && starts_as_filler)
            || words == ["bindgen", "padding"]
            || (words == ["reserved"] && side == Side::Kernel)
        {
            return Self::DeclaredFiller;
        }
        // A convolution has a `padding`, and a generator of normal numbers keeps a `spare`.
        let is_often_data = words == ["padding"] || words == ["spare"];
        if is_often_data && !is_numbered(name) && !holds_bytes(ty) {
            return Self::LikelyData;
        }
        if is_one_filler_word {
            return Self::LikelyFiller;
        }
        // `pad_top` is a parameter, and `_seed` a private member, where `tail_pad`, `unused_slot` and
        // `_p0` may be filler.
        let says_nothing = words.iter().all(|word| word.len() < 4);
        let has_hint = words.last().is_some_and(is_filler_word)
            || (starts_as_filler && !is_about_layout(words[0]))
            || (name.starts_with('_') && says_nothing && has_fields_without_underscore(parent));
        if has_hint && ty.members().is_empty() { Self::LikelyData } else { Self::Data }
    }
}

/// Whether the name of `member`, a field of Rust's `parent`, says that it is more likely filler than data.
pub(crate) fn may_be_filler(member: &Member, parent: Type) -> bool {
    Role::of(member, parent, Side::Host) >= Role::LikelyFiller
}

/// The words of a field's name, without numbers and without the `m_` of a member.
fn plain_words(name: &MemberName) -> Vec<String> {
    let mut words = words(name.as_str());
    for word in &mut words {
        word.truncate(word.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    }
    words.retain(|word| !word.is_empty());
    if words.len() > 1 && words[0] == "m" {
        words.remove(0);
    }
    words
}

/// Whether a convolution has a parameter of this name.
fn is_also_a_parameter(words: &[&str]) -> bool {
    words == ["pad"] || words == ["padding"]
}

/// Whether the word says that bytes are there for the layout's sake, and not just that nobody uses them.
fn is_about_layout(word: &str) -> bool {
    ["pad", "padding", "align"].contains(&word)
}

fn is_numbered(name: &str) -> bool {
    name.contains(|c: char| c.is_ascii_digit())
}

fn holds_bytes(ty: Type) -> bool {
    matches!(ty.shape, Shape::Array { len, .. } if len == ty.size)
}

/// In `{ _x, _y }` the underscore is a convention, and in `{ x, _y }` a hint. The first few fields tell.
fn has_fields_without_underscore(parent: Type) -> bool {
    let mut names = parent.members().iter().take(64).map(|member| member.name.as_str());
    names.any(|name| name.starts_with(char::is_alphabetic))
}

/// What to do with two pieces that share bytes.
pub(super) enum Treatment {
    Skip,
    Compare,
    /// The kernel's is called like filler, and Rust's shows that it is not: `_pad_h` opposite `pad_h`.
    CompareAsData,
    /// A difference is harmless if this is filler, and we cannot tell.
    OnlyWarn,
}

pub(super) fn treatment(host: &Piece, kernel: &Piece) -> Treatment {
    let (less, more) = if host.role <= kernel.role { (host, kernel) } else { (kernel, host) };
    if less.role >= Role::LikelyFiller {
        return between_fillers(host, kernel);
    }
    if more.role == Role::LikelyFiller && says_only_filler(less) {
        return if may_be_a_parameter(more) { Treatment::OnlyWarn } else { Treatment::Skip };
    }
    if more.role <= Role::LikelyFiller {
        return Treatment::Compare;
    }

    // One side has what looks like data, and the other has padding or declared filler.
    if more.role == Role::DeclaredFiller {
        let is_only_a_filler_word =
            less.role == Role::LikelyData && plain_words(less.name).len() < 2;
        if are_namesakes(host, kernel) && !is_only_a_filler_word {
            // The kernel's `_pad_h` against `pad_h` may be a private member, so it is data. Rust's
            // `_pad_h` says "unused", so a difference only warns.
            let is_private = more.side == Side::Kernel;
            return if is_private { Treatment::CompareAsData } else { Treatment::OnlyWarn };
        }
        if may_be_a_quantity(less) {
            // The kernel's `n_pad` against `_pad` may be filler, so it only warns. Rust's is compared,
            // since a field that only Rust has is no more than a warning anyway.
            let is_kernels = less.side == Side::Kernel;
            return if is_kernels { Treatment::OnlyWarn } else { Treatment::Compare };
        }
        if less.role == Role::LikelyData {
            return Treatment::Skip;
        }
    }
    if may_be_filler_after_all(host, kernel) { Treatment::OnlyWarn } else { Treatment::Compare }
}

/// Two fillers are not compared, unless both may be the same parameter, such as a convolution's `pad`.
fn between_fillers(host: &Piece, kernel: &Piece) -> Treatment {
    let may_be_data = host.role == Role::LikelyFiller && kernel.role == Role::LikelyFiller;
    if !may_be_data || host.start != kernel.start {
        return Treatment::Skip;
    }
    if host.end != kernel.end && are_namesakes(host, kernel) && is_number(host) && is_number(kernel)
    {
        // `int pad` against `pad: u16`: the widths differ, so treat both as data.
        Treatment::Compare
    } else if host.end == kernel.end && may_be_a_parameter(host) && may_be_a_parameter(kernel) {
        Treatment::OnlyWarn
    } else {
        Treatment::Skip
    }
}

/// Whether there is a sign that the kernel's field needs no data from Rust.
fn may_be_filler_after_all(host: &Piece, kernel: &Piece) -> bool {
    // `char gap[4]` over exactly the 4 bytes of Rust's padding is filler, whatever its name.
    let fills_the_gap = host.range() == kernel.range() && kernel.ty.is_some_and(is_byte_array);
    let has_hint = kernel.role == Role::LikelyData
        && plain_words(kernel.name) != ["padding"]
        && !may_be_a_quantity(kernel);
    // Rust's `_unused` against `int flags` may mirror that field on purpose. Rust's `_pad` claims that
    // the kernel has no field there.
    let is_mirrored = host.role == Role::DeclaredFiller
        && !plain_words(host.name).iter().any(|word| is_about_layout(word));
    // The warning has to name `flags`, so a struct around that field is opened first.
    let is_around = kernel.ty.is_some_and(Type::is_composite)
        && (kernel.name.is_anonymous() || !host.covers(kernel));
    fills_the_gap || has_hint || (is_mirrored && !is_around)
}

/// Whether a name like `_p0` or `tail_pad` hints at filler and, unlike `padding` or `n_pad`, at nothing else.
fn says_only_filler(piece: &Piece) -> bool {
    let is_often_data = !piece.name.as_str().starts_with('_') && plain_words(piece.name).len() < 2;
    piece.role == Role::LikelyData && !is_often_data && !may_be_a_quantity(piece)
}

/// Whether an integer, a flag or an enum has a filler word in its name, and also a word that is not
/// about filler, as `n_pad`, `reserved_count` and `count_include_pad` have.
fn may_be_a_quantity(piece: &Piece) -> bool {
    let can_count = match piece.shape() {
        Some(Shape::Scalar(scalar)) => !scalar.is_float(),
        Some(Shape::Enum(_)) => true,
        _ => false,
    };
    if piece.role != Role::LikelyData || !can_count || piece.name.as_str().starts_with('_') {
        return false;
    }
    let is_about_filler = |word: &String| {
        FILLER_WORDS.contains(&word.as_str()) || WORDS_ABOUT_FILLER.split(' ').any(|w| w == word)
    };
    !plain_words(piece.name).iter().all(is_about_filler)
}

pub(super) fn are_namesakes(host: &Piece, kernel: &Piece) -> bool {
    host.start == kernel.start && are_alike(host.name, kernel.name)
}

fn is_number(piece: &Piece) -> bool {
    piece.ty.is_some_and(|ty| ty.scalar().is_some() && ty.size > 1)
}

fn may_be_a_parameter(piece: &Piece) -> bool {
    let is_bytes = piece.ty.is_some_and(holds_bytes);
    // A convolution's `pad` is an integer. The kernel's `float pad` is filler, as after a `float3`.
    let is_float = piece.ty.and_then(Type::scalar).is_some_and(Scalar::is_float);
    let is_filler_type = is_bytes || (is_float && piece.side == Side::Kernel);
    plain_words(piece.name) == ["pad"] && !is_numbered(piece.name.as_str()) && !is_filler_type
}

/// Turns what was found under [`Treatment::OnlyWarn`] into one warning.
pub(super) fn warning<'a>(host: &Piece, kernel: &Piece, found: &Outcome) -> Outcome<'a> {
    let Some(theirs) = kernel.ty.filter(|_| found.differs_beyond_sign()) else {
        return Outcome::default();
    };
    let name = kernel.name;
    let message = match host.ty {
        Some(ours) => types_differ(ours, theirs),
        None => format!("the kernel has `{theirs}` {}", opposite_no_data(kernel, host)),
    };
    let help = format!(
        "if `{name}` holds data, give Rust a field of the same type; if it is filler, call it `_pad` in C++"
    );
    let mut mismatch = Mismatch::new(Rule::PossibleFiller, host, kernel, message, help);
    mismatch.is_at_kernel_field = host.ty.is_none();
    mismatch.into()
}

/// The end of a message about `field`, opposite which the `other` side holds no data.
pub(super) fn opposite_no_data(field: &Piece, other: &Piece) -> String {
    let side = if other.side == Side::Host { "Rust" } else { "the kernel" };
    let place = format!("at offset {}, where {side} has", field.start);
    match other.role {
        Role::DeclaredFiller => format!("{place} the filler `{}`", other.name),
        _ => format!("{place} padding"),
    }
}
