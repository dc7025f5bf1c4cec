//! What the lanes of a warp do together: shuffles, votes, matches and reductions.

use std::fmt::Write;

use crate::case::Case;
use crate::sketch::{self, sketch};

/// Ways to divide a warp. Each sets `%r15` to the lane's mask, and may send lanes to `DONE`.
const TEAMS: [(&str, &str, &str); 6] = [
    ("whole warps", "block 128", "mov.b32 %r15, -1;"),
    (
        "halves",
        "block 128",
        "setp.lt.u32 %p15, %lane, 16; selp.b32 %r15, 0xffff, 0xffff0000, %p15;",
    ),
    ("random teams", "block 128", "bfe.u32 %r15, %c, 9, 2; match.any.sync.b32 %r15, %r15, -1;"),
    (
        "under a branch",
        "block 128",
        "setp.lt.s32 %p15, %c, 0; vote.sync.ballot.b32 %r15, %p15, -1; @!%p15 bra DONE;",
    ),
    ("after exits", "block 128", "mov.b32 %r15, -1; setp.lt.s32 %p15, %c, 0; @%p15 exit;"),
    ("a short warp", "block 45", "mov.b32 %r15, -1;"),
];

fn shuffles(mode: &str) -> [Case; 3] {
    let mut body = String::new();
    for width in [32, 16, 8, 4, 2, 1] {
        let clamp = (32 - width) << 8 | if mode == "up" { 0 } else { 31 };
        for distance in [0, 1, 2, 3, 7, 16, 17, 31, 32, 37, -1] {
            writeln!(
                body,
                "shfl.sync.{mode}.b32 %r0|%p0, %a, {distance}, {clamp}, -1; keep %r0, %p0;"
            )
            .unwrap();
        }
    }
    let any = format!(
        "shfl.sync.{mode}.b32 %r0|%p0, %a, %b, %c, -1; keep %r0, %p0;
         mov.b32 %r1, %a; shfl.sync.{mode}.b32 %r1, %r1, %b, %c, -1; keep %r1;
         mov.b32 %r1, %b; shfl.sync.{mode}.b32 %r1, %lane, %r1, 31, -1; keep %r1;
         shfl.sync.{mode}.b32 %r1, 77, %b, %c, -1; keep %r1;"
    );
    // Each eighth of a warp shuffles within itself, and one of them stays out.
    let clamp = 24 << 8 | if mode == "up" { 0 } else { 31 };
    let partial = format!(
        "and.b32 %r1, %lane, 24; shl.b32 %r15, 0xff, %r1; setp.eq.u32 %p1, %r1, 8; and.b32 %r2, %b, 7;
         @!%p1 shfl.sync.{mode}.b32 %r0|%p0, %a, %r2, {clamp}, %r15; @!%p1 keep %r0, %p0;"
    );
    [
        sketch(&format!("shfl.{mode}, widths"), "", &body),
        sketch(&format!("shfl.{mode}, any operands"), "grid 2, block 256", &any),
        sketch(&format!("shfl.{mode}, partial masks"), "block 64", &partial),
    ]
}

fn votes() -> String {
    let mut body = String::new();
    // Random, nearly always true, always true, and the same in a warp.
    for condition in
        ["lt.s32 %p0, %a, 0", "ne.u32 %p0, %a, 0", "eq.u32 %p0, %a, %a", "eq.u32 %p0, %warp, 1"]
    {
        writeln!(body, "setp.{condition};").unwrap();
        for source in ["%p0", "!%p0"] {
            for mode in ["all", "any", "uni"] {
                writeln!(body, "vote.sync.{mode}.pred %p1, {source}, %r15; keep %p1;").unwrap();
            }
            writeln!(body, "vote.sync.ballot.b32 %r0, {source}, %r15; keep %r0;").unwrap();
        }
    }
    body
}

fn matches() -> String {
    let mut body =
        "and.b32 %r1, %a, 0x80000001; and.b64 %d1, %da, 0x100000001; cvt.u64.u32 %d2, %warp;\n"
            .to_owned();
    for (name, value) in
        [("b32", "%r1"), ("b32", "%warp"), ("b32", "%a"), ("b64", "%d1"), ("b64", "%d2")]
    {
        writeln!(body, "match.any.sync.{name} %r0, {value}, %r15; keep %r0;").unwrap();
        writeln!(body, "match.all.sync.{name} %r0|%p0, {value}, %r15; keep %r0, %p0;").unwrap();
        writeln!(body, "match.all.sync.{name} %r0, {value}, %r15; keep %r0;").unwrap();
    }
    body
}

fn reductions() -> String {
    let forms = [
        "add.u32", "add.s32", "min.u32", "min.s32", "max.u32", "max.s32", "and.b32", "or.b32",
        "xor.b32",
    ];
    let lines = |form| {
        format!(
            "redux.sync.{form} %r0, %a, %r15; redux.sync.{form} %r1, %id, %r15; keep %r0, %r1;\n"
        )
    };
    forms.map(lines).concat()
}

/// The ISA does not say which lane is elected: only that one is, and that all are told which.
const ELECTION: &str = "\
elect.sync %r0|%p0, %r15; vote.sync.ballot.b32 %r1, %p0, %r15; shl.b32 %r2, 1, %r0;
setp.eq.u32 %p1, %r1, %r2; popc.b32 %r1, %r1; keep %p1, %r1;
elect.sync _|%p2, %r15; xor.pred %p2, %p2, %p0; keep %p2;";

pub fn cases() -> Vec<Case> {
    let mut cases: Vec<Case> =
        ["up", "down", "bfly", "idx"].into_iter().flat_map(shuffles).collect();
    let bodies = [
        ("vote", votes()),
        ("match", matches()),
        ("redux", reductions()),
        ("elect", ELECTION.to_owned()),
    ];
    for (opcode, body) in bodies {
        for (team, options, lines) in TEAMS {
            cases.push(sketch(
                &format!("{opcode}, {team}"),
                options,
                &format!("{lines}\n{body}\nDONE:"),
            ));
        }
    }
    cases.extend(sketch::cases(include_str!("tables/warps.txt")));
    cases
}
