//! Pairs the names on two sides, and says which of them have moved. Fields, enumerators and types
//! all go through it.
//!
//! An exact name outranks a normalised one, and that outranks one with a prefix or a suffix (an
//! affix) removed. A name that lost an affix counts only if all its neighbours have that affix too,
//! or if it has traded places with another name.
//!
//! Fields of one type that have traded places differ only in their names, and so do variants in
//! another order. Each Rust name gets at most one partner, by the first of these that fits. A name
//! without a partner is no finding.
//!
//! | The names agree | Rust | C++ | In another place, it is reported |
//! |---|---|---|---|
//! | exactly | `rows` | `rows` | always |
//! | but for case and underscores | `row_count` | `rowCount` | always |
//! | without a common affix | `Relu` | `ACT_RELU`, among `ACT_GELU` and `ACT_SILU` | always |
//! | without any other affix | `input` | `d_input`, beside `n` | if it has traded places |
//!
//! An affix can change what a name means, and then the finding is only `possible-swap`. That is so
//! if Rust's name has an affix of four letters or more that the kernel's lacks, or if one name has
//! a prefix and the other a suffix. `m_`, `d_`, `h_`, `p_` and `_ptr` change no meaning.

use std::collections::{HashMap, HashSet};

use super::spelling::{normalised, words};

/// The most words in a prefix or a suffix.
const LONGEST_AFFIX: usize = 6;

/// The most letters in an affix that counts as short, such as `d_`, `num_` or `_ptr`.
const SHORT_AFFIX: usize = 3;

pub(super) struct Name<'n> {
    pub text: &'n str,
    /// A field's offset, an enumerator's value or an argument's index.
    pub place: u128,
    /// Filler may go by any name, so its name alone proves nothing.
    pub may_be_filler: bool,
}

/// Whether affixes are removed, and what makes one common.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Affixes {
    Kept,
    /// An affix is common if every name has it.
    Removed,
    /// It is enough that most have it, since an enum often has an `INVALID` or a `NUM_MODES` besides.
    RemovedIfMostHaveThem,
}

/// A name that the two sides have in different places, by its index on each.
pub(super) struct Moved {
    pub host: usize,
    pub kernel: usize,
    /// Whether each of its two places is also that of another moved name.
    pub crosses: bool,
    /// Whether an affix that was removed may give the two names different meanings.
    pub may_mean_otherwise: bool,
}

/// How a name is written for the comparison.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Exact,
    Normalised,
    WithoutCommonAffix,
    WithoutAnyAffix,
    /// Such as `d_` or `_ptr`. Names that both lose longer words too often agree by chance.
    WithoutShortAffix,
}

/// The host's form and the kernel's, strongest first.
const RANKS: [[Form; 2]; 6] = [
    [Form::Exact, Form::Exact],
    [Form::Normalised, Form::Normalised],
    [Form::WithoutCommonAffix, Form::WithoutCommonAffix],
    [Form::Normalised, Form::WithoutAnyAffix],
    [Form::WithoutAnyAffix, Form::Normalised],
    [Form::WithoutShortAffix, Form::WithoutShortAffix],
];

struct Match {
    host: usize,
    kernel: usize,
    forms: [Form; 2],
    /// What both names come to in those forms.
    key: String,
}

/// The names that have moved, where the evidence is enough to report them, in the host's order.
pub(super) fn moved(host: &[Name], kernel: &[Name], affixes: Affixes) -> Vec<Moved> {
    let mut matches = pair_up(host, kernel, affixes);
    matches.retain(|m| host[m.host].place != kernel[m.kernel].place);
    matches.retain(|m| !(host[m.host].may_be_filler && kernel[m.kernel].may_be_filler));
    if matches.is_empty() {
        return Vec::new();
    }
    let mut by_place: HashMap<u128, Vec<String>> = HashMap::new();
    for name in kernel {
        by_place.entry(name.place).or_default().push(normalised(name.text));
    }
    matches.retain(|m| {
        let mut opposite = by_place.get(&host[m.host].place).into_iter().flatten();
        !opposite.any(|theirs| may_be_renamed(&host[m.host], &m.key, theirs))
    });

    // `k` and `K` may both exist, and Rust may call either `k`. One of them is then in place, and the
    // other has moved only if Rust has both, by their exact names.
    let in_kernel: HashSet<_> = kernel.iter().map(|k| (normalised(k.text), k.place)).collect();
    let (mut in_place, mut count_in_host) = (HashSet::new(), HashMap::new());
    for name in host {
        *count_in_host.entry(normalised(name.text)).or_insert(0) += 1;
        if in_kernel.contains(&(normalised(name.text), name.place)) {
            in_place.insert(normalised(name.text));
        }
    }
    let is_ambiguous = |m: &Match| in_place.contains(&normalised(host[m.host].text));
    let is_told_apart =
        |m: &Match| m.forms[0] == Form::Exact && count_in_host[&normalised(host[m.host].text)] > 1;
    matches.retain(|m| !is_ambiguous(m) || is_told_apart(m));
    matches.sort_by_key(|m| m.host);

    let host_places: HashSet<_> = matches.iter().map(|m| host[m.host].place).collect();
    let kernel_places: HashSet<_> = matches.iter().map(|m| kernel[m.kernel].place).collect();
    let mut moved = Vec::new();
    for m in &matches {
        let (ours, theirs) = (&host[m.host], &kernel[m.kernel]);
        let crosses = kernel_places.contains(&ours.place) && host_places.contains(&theirs.place);
        let is_weak = m.forms.contains(&Form::WithoutAnyAffix)
            || m.forms.contains(&Form::WithoutShortAffix)
            || ours.may_be_filler
            || theirs.may_be_filler
            || is_ambiguous(m);
        if crosses || !is_weak {
            let may_mean_otherwise = may_mean_otherwise(ours, theirs, &m.key);
            moved.push(Moved { host: m.host, kernel: m.kernel, crosses, may_mean_otherwise });
        }
    }
    moved
}

/// Whether Rust's name, which was shortened to `key`, may as well stand for the kernel's name
/// `opposite` it. `ReluBackward` opposite `DRELU` is not the `RELU` that the kernel has elsewhere.
fn may_be_renamed(ours: &Name, key: &str, opposite: &str) -> bool {
    /// A letter or two are part of too many names.
    const SHORTEST_STEM: usize = 3;
    let was_shortened = key.len() < normalised(ours.text).len();
    was_shortened && key.len() >= SHORTEST_STEM && opposite.contains(key)
}

/// Whether two names that share `key` may be about different things. Rust has no habit of affixes, so
/// a long one says something: `grad_out` is what a backward kernel calls `in`. And a prefix need not
/// say what a suffix does: `n_col` is `row_len`, not `col_len`.
fn may_mean_otherwise(ours: &Name, theirs: &Name, key: &str) -> bool {
    let [our_prefix, our_suffix] = affix_lengths(ours, key);
    let [their_prefix, their_suffix] = affix_lengths(theirs, key);
    let only_ours = |ours: usize, theirs: usize| if theirs == 0 { ours } else { 0 };
    let extra = only_ours(our_prefix, their_prefix).max(only_ours(our_suffix, their_suffix));
    let kernel_has_affix = their_prefix + their_suffix > 0;
    extra > SHORT_AFFIX || (extra > 0 && kernel_has_affix)
}

/// How many letters `name` has before `key`, and after it. Those do not count that only say where a
/// value lives: in a member, on the device or the host, or behind a pointer.
fn affix_lengths(name: &Name, key: &str) -> [usize; 2] {
    let name = normalised(name.text);
    let (prefix, suffix) = match name.strip_suffix(key) {
        Some(prefix) => (prefix, ""),
        None => name.split_once(key).unwrap_or_default(),
    };
    [prefix, suffix].map(|affix| match affix {
        "m" | "d" | "h" | "p" | "ptr" => 0,
        _ => affix.len(),
    })
}

/// Gives each name at most one partner: that of the best rank, and within a rank that in its place.
fn pair_up(host: &[Name], kernel: &[Name], affixes: Affixes) -> Vec<Match> {
    let ranks = if affixes == Affixes::Kept { &RANKS[..2] } else { &RANKS[..] };
    let mut matches = Vec::new();
    let mut host_is_taken = vec![false; host.len()];
    let mut kernel_is_taken = vec![false; kernel.len()];
    for &forms in ranks {
        if matches.len() == host.len().min(kernel.len()) {
            break;
        }
        let mut by_key: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, keys) in keys(kernel, forms[1], affixes).into_iter().enumerate() {
            for key in keys {
                by_key.entry(key).or_default().push(index);
            }
        }
        let host_keys = keys(host, forms[0], affixes);
        for must_be_in_place in [true, false] {
            for (ours, keys) in host_keys.iter().enumerate() {
                if host_is_taken[ours] {
                    continue;
                }
                let fits = |&theirs: &usize| {
                    let is_in_place = kernel[theirs].place == host[ours].place;
                    !kernel_is_taken[theirs] && (is_in_place || !must_be_in_place)
                };
                let partner = keys.iter().find_map(|key| {
                    let theirs = by_key.get(key)?.iter().copied().find(fits)?;
                    Some((theirs, key.clone()))
                });
                if let Some((theirs, key)) = partner {
                    host_is_taken[ours] = true;
                    kernel_is_taken[theirs] = true;
                    matches.push(Match { host: ours, kernel: theirs, forms, key });
                }
            }
        }
    }
    matches
}

/// For each name, the ways to write it in `form`.
fn keys(names: &[Name], form: Form, affixes: Affixes) -> Vec<Vec<String>> {
    let each = |ways: fn(&str) -> Vec<String>| names.iter().map(|name| ways(name.text)).collect();
    match form {
        Form::Exact => each(|name| vec![name.to_owned()]),
        Form::Normalised => each(|name| vec![normalised(name)]),
        Form::WithoutCommonAffix => without_common_affix(names, affixes),
        Form::WithoutAnyAffix => each(|name| shortened(&words(name), LONGEST_AFFIX, LONGEST_AFFIX)),
        Form::WithoutShortAffix => each(without_short_affix),
    }
}

fn without_short_affix(name: &str) -> Vec<String> {
    let words = words(name);
    let count =
        |word: Option<&String>| usize::from(word.is_some_and(|word| word.len() <= SHORT_AFFIX));
    shortened(&words, count(words.first()), count(words.last()))
}

fn without_common_affix(names: &[Name], affixes: Affixes) -> Vec<Vec<String>> {
    let all_words: Vec<_> = names.iter().map(|name| words(name.text)).collect();
    let mut sharers: Vec<_> = (0..names.len()).filter(|&at| !names[at].may_be_filler).collect();
    let mut affix = common_affix(&all_words, &sharers);
    if affix == (0, 0) && affixes == Affixes::RemovedIfMostHaveThem {
        sharers = majority(&all_words, <[String]>::first);
        if sharers.is_empty() {
            sharers = majority(&all_words, <[String]>::last);
        }
        affix = common_affix(&all_words, &sharers);
    }
    let mut keys: Vec<_> = all_words.iter().map(|words| vec![words.concat()]).collect();
    for index in sharers {
        keys[index] = shortened(&all_words[index], affix.0, affix.1);
    }
    keys
}

/// The indices of the names that agree in one `word`, if they are more than half of all.
fn majority(all_words: &[Vec<String>], word: fn(&[String]) -> Option<&String>) -> Vec<usize> {
    let mut by_word: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, words) in all_words.iter().enumerate() {
        if words.len() > 1 {
            by_word.entry(word(words)).or_default().push(index);
        }
    }
    by_word.into_values().find(|indices| 2 * indices.len() > all_words.len()).unwrap_or_default()
}

/// How many words the names at `indices` share at their start, and at their end.
fn common_affix(all_words: &[Vec<String>], indices: &[usize]) -> (usize, usize) {
    if indices.len() < 2 {
        return (0, 0);
    }
    let first = &all_words[indices[0]];
    let (mut prefix, mut suffix) = (LONGEST_AFFIX, LONGEST_AFFIX);
    for &index in indices {
        let words = &all_words[index];
        let at_start = first.iter().zip(words).take_while(|(a, b)| a == b).count();
        let at_end = first.iter().rev().zip(words.iter().rev()).take_while(|(a, b)| a == b).count();
        // What is all of one name is no affix.
        let most = words.len().saturating_sub(1);
        prefix = prefix.min(at_start).min(most);
        suffix = suffix.min(at_end).min(most);
    }
    (prefix, suffix)
}

/// Every name that is left of `words` without up to `prefix` first and `suffix` last ones.
fn shortened(words: &[String], prefix: usize, suffix: usize) -> Vec<String> {
    let mut keys = Vec::new();
    for from_start in 0..=prefix {
        for from_end in 0..=suffix {
            if from_start + from_end < words.len() {
                keys.push(words[from_start..words.len() - from_end].concat());
            }
        }
    }
    keys
}
