//! A damaged binary gives an error that names the cause, never a panic.

use device_repr::{Error, Signatures};
use device_repr_tests::fatbin::{Entry, archive, entries, fatbin, field};
use device_repr_tests::fixtures::binary::*;
use device_repr_tests::robustness::exercise_binary;

const FIXTURES: [&[u8]; 7] = [CUBIN, DEBUG_CUBIN, OLD_CUBIN, LZ4, ZSTD, TYPED, OBJECT];

#[test]
fn each_damage_is_named() {
    let first = |file, field, value| fatbin([entries(file).remove(0).with(field, value)]);
    let mut newer = LZ4.to_vec();
    newer[4] = 2;
    let cases: [(Vec<u8>, &str); 14] = [
        (CUBIN[..CUBIN.len() - 1].to_vec(), "the cubin is damaged (it is cut short)"),
        (CUBIN[..20].to_vec(), "cut short"),
        (ZSTD[..ZSTD.len() - 1].to_vec(), "the fatbin is damaged (it is cut short"),
        ([LZ4, b"more"].concat(), "other bytes lie where a fatbin should begin"),
        (newer, "format 2"),
        (first(LZ4, field::HEADER_SIZE, 0), "a header claims to be only 0 bytes"),
        (first(LZ4, field::PADDED_SIZE, u64::MAX), "cut short"),
        (first(LZ4, field::DECOMPRESSED_SIZE, 10), "does not decompress to 10 bytes"),
        (first(ZSTD, field::COMPRESSED_SIZE, 100), "does not decompress"),
        (fatbin([Entry::ptx(80, ".version 8.0 .entry {")]), "sm_80 (PTX), malformed PTX at line 1"),
        (archive(&[OBJECT, &OBJECT[..999]]), "in `1.o`, the object file is damaged"),
        (archive(&[b"text"]), "holds no GPU code"),
        (b"!<thin>\n".to_vec(), "thin archive"),
        (LTO.to_vec(), "read the linked file"),
    ];
    for (file, cause) in cases {
        match Signatures::from_image(file) {
            Err(Error::Binary { problem, .. }) => assert!(problem.contains(cause), "{problem}"),
            other => panic!("expected `{cause}`, got {:?}", other.map(drop)),
        }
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
fn every_truncation_is_an_error() {
    for fixture in FIXTURES {
        for end in (0..fixture.len()).step_by(97) {
            assert!(!exercise_binary(&fixture[..end]), "{end} of {} bytes", fixture.len());
        }
    }
}

#[test]
fn a_mutated_binary_is_read_or_is_an_error() {
    let mut random = fastrand::Rng::with_seed(2026);
    for fixture in FIXTURES {
        let mut read = Vec::new();
        for _ in 0..100 {
            let mut bytes = fixture.to_vec();
            for _ in 0..1 << random.usize(..7) {
                bytes[random.usize(..fixture.len())] = random.u8(..);
            }
            read.push(exercise_binary(&bytes));
        }
        assert!(read.contains(&true) && read.contains(&false));
    }
}

/// An LZ4 entry of a few kilobytes, whose two kernels share an enum with 400,001 enumerators.
fn entry_with_many_types() -> Entry {
    let head = ".version 8.0\n.target sm_80\n.entry a() {}\n.entry b() {}\n\
                // device-repr:types 1\n// t E 4 enum a 0";
    let tail = "\n// device-repr:end\n";
    let repeated = " a 0".len() * 400_000;
    let length = |n: usize| [vec![255; n / 255], vec![(n % 255) as u8]].concat();
    // The head, a match that repeats its last four bytes, and the tail.
    let block = [
        &[0xff][..],
        &length(head.len() - 15),
        head.as_bytes(),
        &[4, 0],
        &length(repeated - 19),
        &[0xf0],
        &length(tail.len() - 15),
        tail.as_bytes(),
    ]
    .concat();
    Entry::cubin(80, &block)
        .with(field::KIND, 1)
        .with(field::FLAGS, 0x2000)
        .with(field::COMPRESSED_SIZE, block.len() as u64)
        .with(field::DECOMPRESSED_SIZE, (head.len() + repeated + tail.len()) as u64)
}

#[test]
fn the_types_of_all_entries_are_limited_by_the_size_of_the_file() {
    let entry = entry_with_many_types();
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

#[test]
fn a_foreign_format_is_named_with_what_to_do() {
    let cases: [(&[u8], &str, &str); 6] = [
        (b"\x1f\x8b\x08\0", "gzip", "decompress it"),
        (b"MZ\x90\0", "(PE)", "`nvcc -fatbin`"),
        (b"\x64\x86\x05\0", "(COFF)", "`nvcc -fatbin`"),
        (b"\0\0\xff\xff\x02\0", "(COFF)", "`nvcc -fatbin`"),
        (b"\xcf\xfa\xed\xfe", "(Mach-O)", "`nvcc -fatbin`"),
        (b"// caf\xe9\n", "not UTF-8", "save it as UTF-8"),
    ];
    for (file, name, remedy) in cases {
        let error = Signatures::from_image(file).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(remedy), "{error}");
    }
}
