//! One line of the comment, word by word.

use std::iter::Peekable;
use std::str::{FromStr, SplitAsciiWhitespace};

use percent_encoding::percent_decode_str;

use super::SCALARS;
use crate::image::limits;
use crate::image::ptx::Fingerprint;
use crate::image::typed::{Result, damaged};
use crate::model::{Constness, Id, Member, MemberName, Shape, Types};

pub(super) struct Words<'a> {
    words: Peekable<SplitAsciiWhitespace<'a>>,
    /// How many types earlier comments have added to the graph. Each numbers its own from 1.
    earlier_types: usize,
}

/// The lines of the comment at the start of `text`.
pub(super) fn lines(text: &str, earlier_types: usize) -> impl Iterator<Item = Words<'_>> {
    let lines = text.lines().map(str::trim_ascii).filter(|line| !line.is_empty());
    let lines = lines.map_while(|line| line.strip_prefix("//"));
    lines.map(move |line| Words { words: line.split_ascii_whitespace().peekable(), earlier_types })
}

impl<'a> Words<'a> {
    pub fn is_finished(&mut self) -> bool {
        self.words.peek().is_none()
    }

    #[inline]
    pub fn word(&mut self) -> Result<&'a str> {
        self.words.next().ok_or_else(|| damaged("a line is cut short"))
    }

    pub fn name(&mut self) -> Result<String> {
        match self.word()? {
            "-" => Ok(String::new()),
            word if word.bytes().all(|byte| byte != b'%') => Ok(word.to_owned()),
            word => Ok(percent_decode_str(word).decode_utf8_lossy().into_owned()),
        }
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        let word = self.word()?;
        word.parse().map_err(|_| damaged(format!("`{word:.20}` is not a number")))
    }

    /// A type's place in the graph. That it exists is for the caller to check.
    pub fn ty(&mut self) -> Result<Id> {
        match Id(self.number()?) {
            Types::VOID => Ok(Types::VOID),
            Id(number) => Ok(Id(number.saturating_add(self.earlier_types))),
        }
    }

    /// A declaration such as `a16/4`.
    pub fn fingerprint(&mut self) -> Option<Fingerprint> {
        let word = self.words.next()?;
        let slash = word.bytes().position(|byte| byte == b'/')?;
        let (size, align) = (word.get(1..slash)?, &word[slash + 1..]);
        Some((word.as_bytes()[0], size.parse().ok()?, align.parse().ok()?))
    }

    /// As many `item`s as the line still has.
    pub fn rest<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.is_finished() {
            items.push(item(self)?);
            limits::TYPES.check(items.len())?;
        }
        Ok(items)
    }

    fn member(&mut self) -> Result<Member> {
        Ok(Member { name: MemberName::new(self.name()?), offset: self.number()?, ty: self.ty()? })
    }

    pub fn shape(&mut self) -> Result<Shape> {
        Ok(match self.word()? {
            "unknown" => Shape::Unknown,
            "bytes" => Shape::Bytes,
            "enum" => Shape::Enum(self.rest(|words| Ok((words.name()?, words.number()?)))?),
            "pointer" => {
                let (to, is_const) = (self.ty()?, self.number::<u8>()? != 0);
                let constness = if is_const { Constness::Const } else { Constness::Mutable };
                Shape::Pointer { to, constness }
            }
            "array" => Shape::Array { of: self.ty()?, len: self.number()? },
            "struct" => Shape::Struct(self.rest(Self::member)?),
            "union" => Shape::Union(self.rest(Self::member)?),
            word => match SCALARS.iter().find(|(name, _)| *name == word) {
                Some(&(_, scalar)) => Shape::Scalar(scalar),
                None => return Err(damaged(format!("`{word:.20}` is not a kind of type"))),
            },
        })
    }
}
