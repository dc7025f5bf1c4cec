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
