//! Every form of the instructions that work in each lane alone, on edge values and random ones.

mod approximate;
mod kernel;
mod later_targets;
mod values;

use kernel::Forms;

use crate::case::Case;

pub fn cases() -> Vec<Case> {
    let exact = table().into_iter().map(|forms| forms.case());
    exact.chain(approximate::cases()).collect()
}

/// Reads `forms.txt`, which explains itself.
fn table() -> Vec<Forms> {
    let lines = include_str!("forms.txt").lines();
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let mut table = Vec::new();
    for section in lines.chunk_by(|_, next| next.starts_with(' ')) {
        let (name, heading) = section[0].split_once(": ").unwrap();
        let (inputs, types) = heading.split_once(" for ").unwrap();
        table.extend(types.split(' ').map(|ty| Forms::new(name, ty, inputs, &section[1..])));
    }
    table
}
