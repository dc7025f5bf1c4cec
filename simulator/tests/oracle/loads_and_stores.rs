//! `ld`, `ldu` and `st` in every space, type and vector, and with every qualifier.

use std::fmt::Write;

use crate::case::Case;
use crate::random::Random;
use crate::sketch::sketch;

const TYPES: [&str; 15] = [
    "b8", "u8", "s8", "b16", "u16", "s16", "b32", "u32", "s32", "f32", "b64", "u64", "s64", "f64",
    "b128",
];

const GLOBAL: &str = "mov.u64 %d15, %own;";
const SHARED: &str = "cvt.u64.u32 %d15, %tile; mad.wide.u32 %d15, %thread, 64, %d15;";
const LOCAL: &str = ".local .align 16 .b8 frame[64]; mov.u64 %d15, frame;";

/// A name, the space as a modifier, and the lines that point `%d15` at 64 bytes of the thread's
/// own.
pub fn places() -> [(&'static str, &'static str, String); 8] {
    let generic = |lines, space| format!("{lines} cvta.{space}.u64 %d15, %d15;");
    [
        ("global", ".global", GLOBAL.to_owned()),
        ("shared", ".shared", SHARED.to_owned()),
        ("shared::cta", ".shared::cta", SHARED.to_owned()),
        ("shared::cluster", ".shared::cluster", SHARED.to_owned()),
        ("generic to global", "", generic(GLOBAL, "global")),
        ("generic to shared", "", generic(SHARED, "shared")),
        ("local", ".local", LOCAL.to_owned()),
        ("generic to local", "", generic(LOCAL, "local")),
    ]
}

/// The operand of `lanes` registers that hold `bits` bits each, from number `first` on.
pub fn registers(bits: usize, lanes: usize, first: usize) -> String {
    let family = match bits {
        8 | 16 => "%h",
        32 => "%r",
        64 => "%d",
        _ => "%q",
    };
    let names: Vec<String> = (first..first + lanes).map(|at| format!("{family}{at}")).collect();
    if lanes == 1 { names.concat() } else { format!("{{{}}}", names.join(", ")) }
}

/// A `keep` of all the registers of an operand.
pub fn keep(operand: &str) -> String {
    format!("keep {};", operand.trim_matches(['{', '}']))
}

/// One way to move a value: its modifiers, its size in bytes, and its registers.
struct Form {
    modifiers: String,
    size: usize,
    operand: String,
}

/// Every type with `lanes` lanes. An integer also goes to and from each wider register.
fn forms(lanes: usize) -> Vec<Form> {
    let vector = if lanes == 1 { String::new() } else { format!(".v{lanes}") };
    let mut forms = Vec::new();
    for name in TYPES {
        let bits: usize = name[1..].parse().unwrap();
        let may_widen = !name.starts_with('f');
        let fits = |&width: &usize| width == bits || (may_widen && bits < width && width < 128);
        for width in [16, 32, 64, 128].into_iter().filter(fits).filter(|_| bits * lanes <= 128) {
            let (modifiers, operand) = (format!("{vector}.{name}"), registers(width, lanes, 0));
            forms.push(Form { modifiers, size: bits * lanes / 8, operand });
        }
    }
    forms
}

/// Copies the thread's input to `%d15`.
fn fill(space: &str) -> String {
    let copy = |at| {
        format!(
            "ld.global.v2.b64 {{%d0, %d1}}, [%mine+{at}]; st{space}.v2.b64 [%d15+{at}], {{%d0, %d1}};\n"
        )
    };
    [0, 16, 32, 48].map(copy).concat()
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for lanes in [1, 2, 4] {
        for (place, space, lines) in places() {
            let name = format!("{place}, {lanes} lanes");
            let mut random = Random::named(&name);
            let mut body = format!("{lines}\n{}", fill(space));
            for Form { modifiers, size, operand } in forms(lanes) {
                let from = random.below(48 / size) * size;
                let to = 48 + random.below(16 / size) * size;
                writeln!(body, "ld{space}{modifiers} {operand}, [%d15+{from}]; {}", keep(&operand))
                    .unwrap();
                // So that a store has upper bits to drop.
                body += "not.b16 %h0, %h0; not.b32 %r0, %r0; not.b64 %d0, %d0;\n";
                writeln!(body, "st{space}{modifiers} [%d15+{to}], {operand};").unwrap();
                writeln!(body, "ld{space}.v2.b64 {{%d8, %d9}}, [%d15+48]; keep %d8, %d9;").unwrap();
            }
            cases.push(sketch(
                &name,
                "block 40",
                &format!("mov.b16 %h0, 0; mov.b32 %r0, 0;\n{body}"),
            ));
        }
        cases.extend(read_only(lanes));
    }
    cases.extend(qualified());
    cases
}

fn read_only(lanes: usize) -> Vec<Case> {
    let constants = "mov.u64 %d15, table; mad.wide.u32 %d15, %lane, 16, %d15;";
    let ways = [
        ("ld.global.nc", "mov.u64 %d15, %mine;".to_owned()),
        ("ldu.global", "mov.u64 %d15, %in;".to_owned()),
        ("ldu", "cvta.global.u64 %d15, %in;".to_owned()),
        ("ld.const", constants.to_owned()),
        ("ld", format!("{constants} cvta.const.u64 %d15, %d15;")),
    ];
    let case = |(load, lines)| {
        let name = format!("read-only {load}, {lanes} lanes");
        let mut random = Random::named(&name);
        let table = format!("{:?}", random.bytes(576)).replace('[', "{").replace(']', "}");
        let mut text = format!(".const .align 16 .b8 table[576] = {table};\n--\n{lines}\n");
        for Form { modifiers, size, operand } in forms(lanes) {
            let from = random.below(64 / size) * size;
            writeln!(text, "{load}{modifiers} {operand}, [%d15+{from}]; {}", keep(&operand))
                .unwrap();
        }
        sketch(&name, "", &text)
    };
    ways.into_iter().map(case).collect()
}

/// Qualifiers change no value, so each pair of a load and a store has only to move one.
fn qualified() -> Vec<Case> {
    let mut orders = vec![(".weak".to_owned(), ".weak".to_owned())];
    orders.push((".volatile".to_owned(), ".volatile".to_owned()));
    for scope in ["cta", "cluster", "gpu", "sys"] {
        orders.push((format!(".relaxed.{scope}"), format!(".relaxed.{scope}")));
        orders.push((format!(".acquire.{scope}"), format!(".release.{scope}")));
    }
    let round_trip = |load: &str, store: &str, policy: &str| {
        format!(
            "add.u32 %r0, %r0, %b; st{store}.u32 [%d15+4], %r0{policy};\n\
             ld{load}.v2.u32 {{%r1, %r2}}, [%d15]{policy}; keep %r1, %r2;\n"
        )
    };

    let mut cases = Vec::new();
    for (place, space, lines) in &places()[..6] {
        let mut body = format!("{lines}\n{} mov.b32 %r0, %a;\n", fill(space));
        for (load, store) in &orders {
            body += &round_trip(&format!("{load}{space}"), &format!("{store}{space}"), "");
        }
        cases.push(sketch(&format!("orders, {place}"), "", &body));
    }

    let hints = [
        (".ca", ".wb"),
        (".cg", ".cg"),
        (".cs", ".cs"),
        (".lu", ".wt"),
        (".cv", ""),
        (".L1::evict_normal", ".L1::evict_normal"),
        (".L1::evict_unchanged", ".L1::evict_unchanged"),
        (".L1::evict_first", ".L1::evict_first"),
        (".L1::evict_last", ".L1::evict_last"),
        (".L1::no_allocate", ".L1::no_allocate"),
        (".L2::64B", ""),
        (".L2::128B", ""),
        (".L2::256B", ""),
    ];
    let mut body = format!("{GLOBAL}\n{} mov.b32 %r0, %a;\n", fill(".global"));
    for (load, store) in hints {
        body += &round_trip(&format!(".global{load}"), &format!(".global{store}"), "");
    }
    body += "createpolicy.fractional.L2::evict_last.b64 %d14, 0.5;\n";
    body += &round_trip(".global.L2::cache_hint", ".global.L2::cache_hint", ", %d14");
    body += "ld.global.nc.L1::no_allocate.L2::cache_hint.L2::128B.u32 %r1, [%mine], %d14; keep %r1;
        st.mmio.relaxed.sys.global.u32 [%d15], %c; ld.mmio.relaxed.sys.global.u32 %r1, [%d15]; keep %r1;";
    cases.push(sketch("cache hints", "", &body));
    cases
}
