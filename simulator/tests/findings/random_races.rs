//! Compares the race detector with a checker that keeps, for each thread, every access that it is
//! ordered after.
//!
//! A program is one list of steps, of which each thread takes its own in order, so it cannot
//! deadlock. Accesses that would race are left out, except for one in every second program.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use super::{check, check_all};
use crate::case::Case;
use crate::random::Random;
use crate::sketch::sketch;

const PROGRAMS: u64 = 300;
const STEPS: usize = 60;
const WARPS: usize = 3;
const THREADS: usize = 32 * WARPS;
/// The bytes that are accessed.
const BYTES: usize = 16;
/// The lanes that act alone. They are few, so that they often meet.
const LANES: [usize; 3] = [0, 1, 17];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Write,
    Atomic,
    VolatileRead,
    VolatileWrite,
}

struct Access {
    kind: Kind,
    bytes: Range<usize>,
}

impl Access {
    fn conflicts_with(&self, other: &Self) -> bool {
        let both = |kinds: &[Kind]| kinds.contains(&self.kind) && kinds.contains(&other.kind);
        let overlap = self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end;
        overlap
            && !both(&[Kind::Read, Kind::VolatileRead])
            && !both(&[Kind::Atomic, Kind::VolatileRead, Kind::VolatileWrite])
    }
}

struct Program {
    random: Random,
    /// `shared` or `global`.
    space: &'static str,
    blocks: usize,
    text: String,
    accesses: Vec<Access>,
    /// For each thread of the grid, the accesses that it is ordered after.
    after: Vec<BTreeSet<usize>>,
    /// Each barrier with a name, and each flag, is used once.
    names: usize,
    flags: usize,
    /// Whether a race is still to be put in.
    owes_race: bool,
}

impl Program {
    fn thread(&mut self) -> usize {
        32 * self.random.below(self.blocks * WARPS) + self.random.pick(&LANES)
    }

    /// Sets `%p0` in those `lanes` of the warp that `thread` is in.
    fn select(&mut self, thread: usize, lanes: u32) -> Vec<usize> {
        let first = thread / 32 * 32;
        // A shift by more than 31 gives zero.
        writeln!(self.text, "sub.u32 %r0, %id, {first}; shr.u32 %r0, {lanes}, %r0; and.b32 %r0, %r0, 1; setp.ne.u32 %p0, %r0, 0;").unwrap();
        (0..32).filter(|lane| lanes >> lane & 1 == 1).map(|lane| first + lane).collect()
    }

    fn order(&mut self, before: &[usize], after: &[usize]) {
        let known: BTreeSet<usize> =
            before.iter().flat_map(|&thread| &self.after[thread]).copied().collect();
        after.iter().for_each(|&thread| self.after[thread].extend(&known));
    }

    fn access(&mut self, is_intricate: bool, may_race: bool) {
        use Kind::*;

        let kinds = [Read, Read, Read, Write, Write, Atomic, VolatileRead, VolatileWrite];
        let kind = self.random.pick(if is_intricate { &kinds } else { &kinds[..5] });
        let size =
            if matches!(kind, Read | Write) { self.random.pick(&[1, 2, 4, 4, 8]) } else { 4 };
        let start = self.random.below(BYTES / size) * size;
        let access = Access { kind, bytes: start..start + size };
        let thread = self.thread();
        let is_crowd = matches!(kind, Read | Atomic) && self.random.one_in(3);
        let lanes = 1 << (thread % 32) | if is_crowd { self.random.u32() } else { 0 };

        let threads =
            (0..32).filter(|lane| lanes >> lane & 1 == 1).map(|lane| thread / 32 * 32 + lane);
        let conflicts =
            self.accesses.iter().enumerate().filter(|(_, other)| access.conflicts_with(other));
        let conflicts: Vec<usize> = conflicts.map(|(at, _)| at).collect();
        let is_ordered = |thread: usize, at: &usize| self.after[thread].contains(at);
        let unordered =
            conflicts.iter().filter(|at| threads.clone().any(|thread| !is_ordered(thread, at)));
        match unordered.count() {
            0 => {}
            // A race with only one access is the hardest to find.
            1 if may_race && self.owes_race => self.owes_race = false,
            _ => return,
        }

        // No two writes store the same byte, since that would be no fault.
        let value =
            u64::from_le_bytes([self.text.matches("@%p0").count() as u8 + 1; 8]) >> (64 - 8 * size);
        let (space, bits) = (self.space, 8 * size);
        let instruction = match kind {
            Read => format!("ld.{space}.u{bits} %d0, [%d1+{start}]"),
            Write => format!("st.{space}.u{bits} [%d1+{start}], {value}"),
            Atomic => format!("red.{space}.add.u32 [%d1+{start}], 0x01010101"),
            VolatileRead => format!("ld.volatile.{space}.u32 %d0, [%d1+{start}]"),
            VolatileWrite => format!("st.volatile.{space}.u32 [%d1+{start}], {value}"),
        };
        for thread in self.select(thread, lanes) {
            self.after[thread].insert(self.accesses.len());
            self.accesses.push(Access { kind, bytes: access.bytes.clone() });
        }
        writeln!(self.text, "@%p0 {instruction};").unwrap();
    }

    fn warp_barrier(&mut self, is_whole: bool) {
        let thread = self.thread();
        let others = if is_whole { !0 } else { self.random.u32() };
        let lanes = 1 << (thread % 32) | others;
        let threads = self.select(thread, lanes);
        writeln!(self.text, "@%p0 bar.warp.sync {lanes};").unwrap();
        self.order(&threads, &threads);
    }

    fn block_barrier(&mut self) {
        self.text += "barrier.sync 0;\n";
        for block in 0..self.blocks {
            let threads: Vec<usize> = (block * THREADS..(block + 1) * THREADS).collect();
            self.order(&threads, &threads);
        }
    }

    /// Two warps of a block meet. The first may only arrive.
    fn named_barrier(&mut self) {
        self.names += 1;
        let (name, first) = (self.names, self.thread());
        let second =
            first / THREADS * THREADS + (first + 32 * (1 + self.random.below(WARPS - 1))) % THREADS;
        let operation = self.random.pick(&["arrive", "sync"]);
        let first = self.select(first, !0);
        writeln!(self.text, "@%p0 barrier.{operation} {name}, 64;").unwrap();
        let second = self.select(second, !0);
        writeln!(self.text, "@%p0 barrier.sync {name}, 64;").unwrap();
        let both = [&first[..], &second].concat();
        self.order(&both, if operation == "sync" { &both } else { &second });
    }

    /// One thread raises a flag, and another waits for it. Either may lack its fence.
    fn message(&mut self) {
        self.flags += 1;
        let (sender, receiver, number) = (self.thread(), self.thread(), self.flags);
        let flag = format!("[%out+{}]", BYTES + 4 * number);
        let (releases, acquires) = (!self.random.one_in(5), !self.random.one_in(5));
        let store = if releases { "release" } else { "relaxed" };
        let load = if acquires { "acquire" } else { "relaxed" };
        self.select(sender, 1 << (sender % 32));
        writeln!(self.text, "@%p0 st.{store}.gpu.global.u32 {flag}, 1;").unwrap();
        self.select(receiver, 1 << (receiver % 32));
        writeln!(self.text, "WAIT{number}: @%p0 ld.{load}.gpu.global.u32 %r0, {flag};").unwrap();
        writeln!(self.text, "setp.eq.and.u32 %p0, %r0, 0, %p0; @%p0 bra WAIT{number};").unwrap();
        if releases && acquires {
            self.order(&[sender], &[receiver]);
        }
    }
}

/// Without `is_intricate`, all accesses are plain, and only whole blocks and whole warps meet.
fn program(seed: u64, is_intricate: bool) -> (Case, Option<&'static str>) {
    let mut random = Random::new(seed);
    let (space, finding, blocks) = random.pick(&[
        ("shared", "shared-race", 1),
        ("global", "global-race", 1),
        ("global", "global-race", 2),
    ]);
    let text = match space {
        "shared" => "st.shared.u32 [%slot], 0; barrier.sync 0; cvt.u64.u32 %d1, %tile;\n",
        _ => "mov.u64 %d1, %out;\n",
    };
    let (wants_race, first_race) = (seed % 2 == 1, random.below(STEPS * 3 / 4));
    let mut program = Program {
        random,
        space,
        blocks,
        text: text.to_owned(),
        accesses: Vec::new(),
        after: vec![BTreeSet::new(); blocks * THREADS],
        names: 0,
        flags: 0,
        owes_race: wants_race,
    };
    for step in 0..STEPS {
        match program.random.below(30) {
            0 => program.block_barrier(),
            1..=3 => program.warp_barrier(true),
            4..=5 if is_intricate => program.warp_barrier(false),
            6..=8 if is_intricate && program.names < 15 => program.named_barrier(),
            9..=12 if is_intricate => program.message(),
            _ => program.access(is_intricate, step >= first_race),
        }
    }
    let options = format!("grid {blocks}, block {THREADS}, cooperative");
    let has_race = wants_race && !program.owes_race;
    (
        sketch(
            &format!("seed {seed}"),
            &options,
            &format!("mov.u64 %d0, 0; {}keep %d0;", program.text),
        ),
        has_race.then_some(finding),
    )
}

#[test]
fn with_plain_accesses_and_whole_barriers_the_detector_agrees_with_a_plain_checker() {
    let programs: Vec<_> = (0..PROGRAMS).map(|seed| program(seed, false)).collect();
    let racy = programs.iter().filter(|(_, finding)| finding.is_some()).count();
    assert!(racy > programs.len() / 3, "only {racy} programs race");
    check_all(programs);
}

/// The detector remembers only a few accesses to each byte, so here it may miss a race.
#[test]
fn with_flags_and_named_barriers_it_reports_no_false_race_and_misses_few() {
    let programs = (0..PROGRAMS).map(|seed| program(seed, true));
    let (racy, clean): (Vec<_>, Vec<_>) = programs.partition(|(_, finding)| finding.is_some());
    check_all(clean);
    let missed = racy.iter().filter(|(case, finding)| check(case, *finding).is_err()).count();
    assert!(20 * missed < racy.len(), "{missed} of {} races are missed", racy.len());
}
