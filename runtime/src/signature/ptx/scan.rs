//! Finds the bytes that matter in a body, at about the speed of memory.

const LANES: usize = 32;

/// The position of the first byte that `is_wanted`. `memchr` stops at three needles, and its call
/// costs more than the short hops between braces.
#[inline]
pub(super) fn find(bytes: &[u8], is_wanted: impl Fn(u8) -> bool) -> Option<usize> {
    let (chunks, rest) = bytes.as_chunks::<LANES>();
    for (index, chunk) in chunks.iter().enumerate() {
        // No early exit, so that the compiler compares all lanes at once.
        if chunk.iter().fold(0, |any, &byte| any | u8::from(is_wanted(byte))) != 0 {
            let lane =
                |(lane, &byte): (usize, &u8)| if is_wanted(byte) { lane as u8 } else { u8::MAX };
            return chunk
                .iter()
                .enumerate()
                .map(lane)
                .min()
                .map(|lane| index * LANES + usize::from(lane));
        }
    }
    rest.iter().position(|&byte| is_wanted(byte)).map(|at| chunks.len() * LANES + at)
}

/// Whether the last line of `bytes`, which hold no string and no block comment, has a `//`.
#[inline]
pub(super) fn ends_in_comment(mut bytes: &[u8]) -> bool {
    while let Some(at) = memchr::memrchr2(b'\n', b'/', bytes) {
        match bytes[..=at] {
            [.., b'/', b'/'] => return true,
            [.., b'/'] => bytes = &bytes[..at],
            _ => break,
        }
    }
    false
}
