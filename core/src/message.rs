//! A panic message built at compile time, where there is no `format!`.

#[derive(Clone, Copy)]
pub(crate) struct Message {
    bytes: [u8; 512],
    len: usize,
}

impl Message {
    pub const fn new() -> Self {
        Self { bytes: [0; 512], len: 0 }
    }

    /// A message that begins with a backtick and `name`.
    pub const fn about(name: &str) -> Self {
        Self::new().text("`").text(name)
    }

    /// Appends `text`. A name so long that the rest might not fit becomes `...`.
    pub const fn text(mut self, text: &str) -> Self {
        let text = if text.len() > 200 { "..." } else { text };
        let free = self.bytes.split_at_mut(self.len).1;
        free.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        self.len += text.len();
        self
    }

    pub const fn number(mut self, number: usize) -> Self {
        if number >= 10 {
            self = self.number(number / 10);
        }
        self.bytes[self.len] = b'0' + (number % 10) as u8;
        self.len += 1;
        self
    }

    #[track_caller]
    pub const fn panic(self) -> ! {
        match core::str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(message) => panic!("{}", message),
            Err(_) => unreachable!(),
        }
    }
}
