//! Reads an instruction's modifiers in any order, as ptxas does.

use device_repr_ptx::Type;
use device_repr_ptx::integer::IntegerType;
use device_repr_ptx::program::Instruction;

/// The modifiers that have not been understood so far. A form is modelled only if none is left.
pub struct Modifiers<'a>(Vec<&'a str>);

impl<'a> Modifiers<'a> {
    pub fn of(instruction: &Instruction<'a>) -> Self {
        Self(instruction.modifiers.clone())
    }

    /// Takes the first word that `parse` knows.
    pub fn take<T>(&mut self, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (at, meaning) = (0..).zip(&self.0).find_map(|(at, word)| Some((at, parse(word)?)))?;
        self.0.remove(at);
        Some(meaning)
    }

    /// Takes the first word that is in `table`.
    pub fn choice<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        self.take(|word| table.iter().find(|(name, _)| *name == word).map(|&(_, meaning)| meaning))
    }

    /// Takes `word`, and says whether it was there.
    pub fn flag(&mut self, word: &str) -> bool {
        self.choice(&[(word, ())]).is_some()
    }

    /// Takes the first integer type.
    pub fn integer_type(&mut self) -> Option<IntegerType> {
        self.take(integer_type)
    }

    pub fn any(&self, holds: impl Fn(&str) -> bool) -> bool {
        self.0.iter().any(|word| holds(word))
    }

    pub fn are_all_taken(&self) -> bool {
        self.0.is_empty()
    }
}

pub fn integer_type(word: &str) -> Option<IntegerType> {
    Type::parse(word)?.integer().filter(|&ty| ty != IntegerType::PREDICATE)
}
