use device_repr_ptx::module::{Item, Items, Module, data};
use device_repr_ptx::{Error, Space};

const TEXT: &str = r#".version 9.0 // mark
.target sm_90a, debug
.file 2 "folder" "a.cu", 1700000000, 12
.extern .shared .align 16 .b8 dynamic[];
.global .v2 .f32 pair, /* // mark */ table[2][3] = {{1, 2}, {3}};
.align WARP_SZ .const .u32 lanes[WARP_SZ];
.extern .func declared();
.func (.reg .b32 sum) plus(.reg .b32 a, .align 8 .param .b64 b) { // mark
 }
.entry k(.param .u64 .ptr .global .align 16 p) .maxntid 8, 4 .maxclusterrank 2 { ret; }
.section .debug_str { first: .b8 1, 2 second: .b16 second-first+1 }"#;

#[test]
fn declarations_are_read_and_bodies_are_only_found() {
    let module = Module::parse(TEXT).unwrap();
    assert_eq!((module.target, module.files[&2]), (Some("sm_90a"), "a.cu"));
    let variables = module.variables.values().map(|v| (v.name, v.size, v.align, v.is_extern));
    assert!(variables.eq([
        ("dynamic", 0, 16, true),
        ("lanes", 128, 32, false),
        ("pair", 8, 8, false),
        ("table", 48, 8, false),
    ]));
    assert_eq!(module.variables["table"].initialiser, Some("{{1, 2}, {3}}"));

    let [plus, k] = &module.functions[..] else { panic!("{module:?}") };
    let spaces = plus.results.iter().chain(&plus.parameters).map(|one| one.space);
    assert!(spaces.eq([Space::Register, Space::Register, Space::Parameter]) && !plus.is_kernel);
    assert_eq!((k.parameters[0].align, k.parameters[0].points_to), (8, Some(Space::Global)));
    assert_eq!((k.bounds.max_block, k.bounds.max_cluster_blocks), (Some([8, 4, 1]), Some(2)));
    assert_eq!(&TEXT[k.body.clone()], "{ ret; }");
}

#[test]
fn items_show_what_a_module_leaves_out() {
    let mut bytes = Vec::new();
    let mut items = Items::new(TEXT, Some("mark")).unwrap();
    for item in &mut items {
        if let Item::Section { contents, .. } = item.unwrap() {
            data::assemble(contents, &mut data::Labels::new(), &mut bytes).unwrap();
        }
    }
    assert_eq!(items.marked(), TEXT.find("// mark"));
    assert_eq!(bytes, [1, 2, 3, 0]);
}

#[test]
fn reading_ends_at_the_first_error() {
    assert_eq!(Module::parse("int main() {}").unwrap_err(), Error::NotPtx);
    let items: Vec<_> = Items::new(".version 9.0\n? .global .u32 a;", None).unwrap().collect();
    assert!(matches!(items[..], [Err(Error::Syntax { line: 2, .. })]), "{items:?}");
}

#[test]
fn an_alias_finds_the_body() {
    let module = Module::parse(".version 9.0 .func a(); .alias a, b; .func b() { ret; }").unwrap();
    assert_eq!(module.function("a").unwrap().name, "b");
}

/// The bytes of the variable `a`, where `there` is at 0x1230.
fn initial_bytes(declaration: &str) -> Result<Vec<u8>, Error> {
    let text = format!(".version 9.0 .global {declaration};");
    let module = Module::parse(&text).unwrap();
    data::initial_bytes(&module.variables["a"], &mut |name| (name == "there").then_some(0x1230))
}

/// The numbers are those in the cubins of ptxas 13.0.
#[test]
fn an_initialiser_gives_the_bytes_that_ptxas_does() {
    for (declaration, expected) in [
        (".u32 a[4]", ""),
        (".u8 a[2] = {}", ""),
        (".s16 a = -2", "feff"),
        (".u8 a[] = {256, -1, 0xFF00(0x1234), 1+2}", "00ff1203"),
        (".b128 a = -1", "ffffffffffffffff0000000000000000"),
        (".u8 a[2][3] = {{1}, {2, 3}}", "010203"),
        (".u8 a[][3] = {{1}, {2, 3}}", "010203000000"),
        (".v2 .u16 a[] = {{1, 2}, {3, 4}}", "0100020003000400"),
        (".f32 a[] = {1.5, -2e-1, 0d3FF0000000000001, .5}", "0000c03fcdcc4cbe0000803f0000003f"),
        (".f64 a[] = {0f3F800000, -0d3FF0000000000000}", "0000803f00000000000000000000f0bf"),
        (".b32 a[] = {1.0, 0f3f800000, 0x1e, 7}", "0000803f0000803f1e00000007000000"),
        (".u32 a[] = {there, generic(there)+4, there+-1}", "30120000341200002f120000"),
        (".u8 a[] = {0xFF(generic(there)+4), 0xFF00(there), 0xFF0000(there)}", "341200"),
    ] {
        let bytes = initial_bytes(declaration).unwrap();
        let digits: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(digits.concat(), expected, "{declaration}");
    }
}

#[test]
fn a_bad_initialiser_is_an_error_that_says_why() {
    for (declaration, expected) in [
        (".u8 a[2] = {1, 2, 3}", "`a` has more values than elements"),
        (".u64 a = elsewhere", "`elsewhere` is no variable or function"),
        (".f32 a = 1", "expected a float"),
        (".u32 a = 2 * 3", "found `*`"),
        (".u8 a[][0x8000000000] = {{1}}", "give its size"),
    ] {
        let message = initial_bytes(declaration).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
