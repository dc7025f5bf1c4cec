//! Finds the bytes that matter in a body, at about the speed of memory.

use memchr::{memchr2, memrchr2};

/// How far the search for rare bytes runs ahead, so that the one for braces finds them in cache.
const WINDOW: usize = 4096;

/// Finds braces, and the `"` and `*` that may hide one. Line comments outnumber all of those, so it
/// is cheaper to look back for one from each find.
#[derive(Clone, Debug, Default)]
pub(super) struct Scanner {
    /// No `"` or `*` lies between the last search's start and here.
    clear_until: usize,
}

impl Scanner {
    #[inline]
    pub fn find(&mut self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            if self.clear_until <= at {
                let window = &bytes[at..bytes.len().min(at + WINDOW)];
                self.clear_until = at + memchr2(b'"', b'*', window).unwrap_or(window.len());
            }
            if let Some(brace) = memchr2(b'{', b'}', &bytes[at..self.clear_until]) {
                return Some(at + brace);
            }
            at = self.clear_until;
            if matches!(bytes.get(at)?, b'"' | b'*') {
                return Some(at);
            }
        }
    }
}

/// Whether the last line of `bytes`, which hold no string and no block comment, has a `//`.
#[inline]
pub(super) fn ends_in_comment(mut bytes: &[u8]) -> bool {
    while let Some(at) = memrchr2(b'\n', b'/', bytes) {
        match bytes[..=at] {
            [.., b'/', b'/'] => return true,
            [.., b'/'] => bytes = &bytes[..at],
            _ => break,
        }
    }
    false
}
