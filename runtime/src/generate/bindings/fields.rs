//! The Rust name and type of each field of a struct or a union.

use super::bit_fields;
use super::catalogue::Catalogue;
use super::code::quote;
use super::layout::{Content, Field, Record};
use super::names::Case;
use super::rust_type::RustType;
use super::scope::Scope;
use crate::model::{Language, Member, Type};

/// A field as it is written.
pub(super) struct NamedField<'a> {
    pub field: &'a Field,
    pub name: String,
    pub ty: RustType,
    pub doc: String,
}

pub(super) fn named_fields<'a>(
    ty: Type<'a>,
    record: &'a Record,
    catalogue: &Catalogue,
) -> Vec<NamedField<'a>> {
    // The source's names go first, so that none has to yield to one of ours.
    let members = record.fields.iter().filter_map(|field| match &field.content {
        Content::Member(member) | Content::Unaligned(member) => Some(member),
        Content::Bits(_) | Content::Padding | Content::Opaque => None,
    });
    let named = members.filter(|member| !member.name.is_anonymous());
    let declared = record.members.distinct_names(named);
    let mut scope = Scope::default();
    let mut declared = scope.name_members(&declared).into_iter();
    let runs = record.fields.iter().filter(|field| matches!(field.content, Content::Bits(_)));
    let has_one_run = runs.count() == 1;

    let mut fields = Vec::new();
    for field in &record.fields {
        let bytes = RustType::named("u8").in_array(field.size);
        let place = format!("at_{}", field.offset);
        let (name, spelling, doc) = match &field.content {
            Content::Member(member) | Content::Unaligned(member) => {
                let member_type = ty.get(member.ty);
                let mut spelling = catalogue.spell(member_type).unwrap_or(bytes);
                if matches!(field.content, Content::Unaligned(_)) {
                    spelling = spelling.in_generic("device_repr::bindings::Unaligned");
                }
                let name = if member.name.is_anonymous() { None } else { declared.next() };
                let name =
                    name.unwrap_or_else(|| scope.take_field(&anonymous_name(ty, member), &place));
                (name, spelling, describe(ty, member, record))
            }
            Content::Bits(_) => {
                let name = if has_one_run { "_bitfield" } else { &format!("_bitfield_{place}") };
                (scope.take_field(name, &place), bytes, bit_fields::describe(ty, field))
            }
            Content::Padding => (scope.take_field("_pad", &place), bytes, "Padding.".to_owned()),
            Content::Opaque => {
                let doc = "The contents, which are unknown or cannot be a Rust type's fields.";
                ("bytes".to_owned(), bytes, doc.to_owned())
            }
        };
        fields.push(NamedField { field, name, ty: spelling, doc });
    }
    fields
}

/// The declaration of `member`, and the other names under which C++ has its bytes.
fn describe(ty: Type, member: &Member, record: &Record) -> String {
    let mut doc = quote(Language::Cuda.declare(member.name.as_str(), ty.get(member.ty)));
    let end = |member: &Member| member.offset + ty.get(member.ty).size;
    let overlaps = |alias: &&Member| alias.offset < end(member) && member.offset < end(alias);
    let aliases = record.members.aliases.iter().filter(overlaps);
    let aliases = Vec::from_iter(aliases.map(|alias| quote(&alias.name)));
    if !aliases.is_empty() {
        doc += &format!(" (aliased by {})", aliases.join(", "));
    }
    doc
}

/// What a `member` of `ty` is called that has no name. Of several, each has that of its first field.
pub(super) fn anonymous_name(ty: Type, member: &Member) -> String {
    let is_alone = ty.members().iter().filter(|other| other.name.is_anonymous()).nth(1).is_none();
    let mut inwards =
        std::iter::successors(Some(member), |outer| ty.get(outer.ty).members().first());
    match inwards.find(|inner| !inner.name.is_anonymous()) {
        Some(first) if !is_alone => Case::Snake.spell(&format!("anonymous_{}", first.name)),
        _ => "anonymous".to_owned(),
    }
}
