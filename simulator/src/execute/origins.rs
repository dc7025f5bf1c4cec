//! For each byte of some memory, where the unwritten value that was stored there came from.

use super::doubt::Origin;

const PAGE: usize = 128;

/// It is kept by pages, since an origin is much larger than its byte, and few bytes have one.
#[derive(Default)]
pub struct Origins(Vec<Option<Box<[Option<Origin>; PAGE]>>>);

impl Origins {
    #[inline(always)]
    pub fn get(&self, offset: usize) -> Option<Origin> {
        self.0.get(offset / PAGE)?.as_ref()?[offset % PAGE]
    }

    pub fn set(&mut self, offset: usize, origin: Origin) {
        if self.0.len() <= offset / PAGE {
            self.0.resize(offset / PAGE + 1, None);
        }
        let page = self.0[offset / PAGE].get_or_insert_with(|| Box::new([None; PAGE]));
        page[offset % PAGE] = Some(origin);
    }

    pub fn forget(&mut self, offset: usize, len: usize) {
        let end = offset + len;
        for number in offset / PAGE..end.div_ceil(PAGE).min(self.0.len()) {
            if let Some(page) = &mut self.0[number] {
                let first = number * PAGE;
                page[offset.saturating_sub(first)..(end - first).min(PAGE)].fill(None);
            }
        }
    }

    /// Those of some bytes, each with its distance from the first.
    pub fn within(&self, offset: usize, len: usize) -> Vec<(usize, Origin)> {
        let len = len.min((self.0.len() * PAGE).saturating_sub(offset));
        (0..len).filter_map(|at| Some((at, self.get(offset + at)?))).collect()
    }

    pub fn paste(&mut self, offset: usize, origins: Vec<(usize, Origin)>) {
        origins.into_iter().for_each(|(at, origin)| self.set(offset + at, origin));
    }
}
