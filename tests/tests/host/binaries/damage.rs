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
