//! A small file that would expand without bound is refused while it is read.

use device_repr::{Error, Signatures};
use device_repr_tests::fatbin::{Entry, entries, fatbin, field};
use device_repr_tests::fixtures::binary::{CUBIN, ZSTD};
use object::{Object, ObjectSection, ObjectSymbol};

const PTX: &str = ".version 8.0\n.target sm_80\n";

/// An LZ4 entry whose cubin is `head`, then `unit` for `count` times, and then `tail`.
fn repeating(head: &[u8], unit: &[u8], count: usize, tail: &[u8]) -> Entry {
    let (head, tail) = ([head, unit].concat(), [tail, &[0; 15]].concat());
    let repeated = unit.len() * (count - 1);
    let length = |n: usize| [vec![255; n / 255], vec![(n % 255) as u8]].concat();
    let block = [
        &[0xff][..],
        &length(head.len() - 15),
        &head,
        &[unit.len() as u8, 0],
        &length(repeated - 19),
        &[0xf0],
        &length(tail.len() - 15),
        &tail,
    ]
    .concat();
    Entry::cubin(80, &block)
        .with(field::FLAGS, 0x2000)
        .with(field::COMPRESSED_SIZE, block.len() as u64)
        .with(field::DECOMPRESSED_SIZE, (head.len() + repeated + tail.len()) as u64)
}

fn repeating_ptx(head: &str, unit: &str, count: usize, tail: &str) -> Entry {
    let head = format!("{PTX}{head}");
    repeating(head.as_bytes(), unit.as_bytes(), count, tail.as_bytes()).with(field::KIND, 1)
}

fn assert_too_many(file: &[u8], what: &str) {
    for result in [Signatures::from_image(file), Signatures::from_image_for(file, (8, 0))] {
        let error = result.map(drop).unwrap_err();
        assert!(
            matches!(error, Error::Limit { .. }) && error.to_string().contains(what),
            "{error}"
        );
    }
}

#[test]
fn a_claim_to_expand_too_far_is_refused_before_any_decompression() {
    let claim = |size| entries(ZSTD).remove(0).with(field::DECOMPRESSED_SIZE, size);
    for file in [fatbin([claim(u64::MAX)]), fatbin([claim(1 << 29), claim(1 << 29), claim(1)])] {
        let result = Signatures::from_image(file);
        assert!(matches!(result, Err(Error::Limit { limit: 0x4000_0000, .. })));
    }
}

#[test]
fn reading_stops_at_the_declaration_that_is_one_too_many() {
    let cases = [
        ("", ".global .b8 a;", 300_000),
        (".global .b8 ", "a,", 300_000),
        ("", ".func f{}", 300_000),
        ("", ".section .a{}", 300_000),
    ];
    for (head, unit, count) in cases {
        // A reader that came to the end would call the text malformed.
        let file = fatbin([repeating_ptx(head, unit, count, "= ?")]);
        assert_too_many(&file, "kernels, functions and variables");
    }
    let file = fatbin([repeating_ptx(".entry k(", ".param .b8 a,", 70_000, "= ?")]);
    assert_too_many(&file, "parameters of one function");
}

#[test]
fn reading_stops_at_the_part_of_a_type_that_is_one_too_many() {
    let comment = ".entry k() {}\n// device-repr:types 1\n// t E 4 enum";
    let details = format!("{comment} a 0\n// device-repr:end\n// device-repr:details\n");
    let dwarf = ".section .debug_abbrev { .b8 1,17,1,0,0, 2,36,0,0,0, 0 }
        .section .debug_info { .b32 300009 .b16 2 .b32 0 .b8 8,1";
    // Each ends in damage, which a reader that came so far would report instead.
    let cases = [
        (comment, " a 0", 1_100_000, " a ?", "types and fields"),
        (&details, &format!("// s 1{}\n", " a".repeat(100)), 42_000, "// s ?", "namespaces"),
        (dwarf, ",2", 300_000, ",99 }", "debug entries"),
    ];
    for (head, unit, count, tail, what) in cases {
        assert_too_many(&fatbin([repeating_ptx(head, unit, count, tail)]), what);
    }
}

#[test]
fn reading_a_cubin_stops_at_the_symbol_that_is_one_too_many() {
    const COUNT: usize = 300_000;
    let cubin = object::File::parse(CUBIN).unwrap();
    let table = cubin.section_by_name(".symtab").unwrap();
    let in_memory = cubin.section_by_name(".nv.constant3").unwrap().index();
    let variable = cubin.symbols().find(|s| s.section_index() == Some(in_memory) && s.size() > 0);
    let mut symbol = table.data().unwrap()[variable.unwrap().index().0 * 24..][..24].to_vec();
    symbol[..4].fill(0);

    // The symbol table moves to the end, and its last symbol is damaged.
    let mut head = CUBIN.to_vec();
    head.resize(head.len().next_multiple_of(8), 0);
    let headers = u64::from_le_bytes(CUBIN[40..48].try_into().unwrap()) as usize;
    let place = [head.len(), (COUNT + 1) * 24].map(|number| (number as u64).to_le_bytes());
    head[headers + table.index().0 * 64 + 24..][..16].copy_from_slice(place.as_flattened());
    let file = fatbin([repeating(&head, &symbol, COUNT, &[0x7f; 24])]);
    assert_too_many(&file, "kernels, functions and variables");
}

#[test]
fn the_symbols_of_all_entries_are_limited_by_the_size_of_the_file() {
    let module = fatbin([repeating_ptx(".global .b8 ", "a,", 140_000, "a;")]);
    assert_too_many(&module.repeat(2), "kernels, functions and variables");

    let padding = fatbin([Entry::ptx(80, &format!("{PTX}{}", " ".repeat(300_000)))]);
    assert!(Signatures::from_image([module.repeat(2), padding].concat()).is_ok());
}

#[test]
fn the_types_of_all_entries_are_limited_by_the_size_of_the_file() {
    // Two kernels share an enum with 400,000 enumerators.
    let head = ".entry a() {}\n.entry b() {}\n// device-repr:types 1\n// t E 4 enum";
    let entry = repeating_ptx(head, " a 0", 400_000, "\n// device-repr:end\n");
    assert!(Signatures::from_image(fatbin(vec![entry.clone(); 2])).is_ok());

    let architectures = fatbin(vec![entry.clone(); 100]);
    let modules = fatbin([entry.clone()]).repeat(100);
    for result in
        [Signatures::from_image(architectures), Signatures::from_image_for(modules, (8, 0))]
    {
        let error = result.map(drop).unwrap_err();
        assert!(matches!(error, Error::Limit { limit: 0x10_0000, .. }), "{error}");
        assert!(error.to_string().contains("types and fields in a binary"), "{error}");
    }

    let mut large = vec![entry; 3];
    large.push(Entry::ptx(90, &format!(".version 8.0\n{}", " ".repeat(2 << 20))));
    assert!(Signatures::from_image(fatbin(large)).is_ok());
}
