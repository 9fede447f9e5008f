//! Text that needs no allocator.

use core::{
    ffi::{CStr, c_char},
    fmt::{self, Write},
};

/// Room for a file's name, a number or a complaint.
const CAPACITY: usize = 256;

/// Formatted text, without whatever part did not fit.
pub(crate) struct Line {
    buffer: [u8; CAPACITY],
    length: usize,
}

impl Line {
    pub(crate) fn of(text: fmt::Arguments<'_>) -> Self {
        let mut line = Self { buffer: [0; CAPACITY], length: 0 };
        let _ = line.write_fmt(text);
        line
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = self.length + text.len();
        self.buffer.get_mut(self.length..end).ok_or(fmt::Error)?.copy_from_slice(text.as_bytes());
        self.length = end;
        Ok(())
    }
}

/// A program's arguments or its environment.
#[derive(Clone)]
pub(crate) struct Strings(*const *const c_char);

#[allow(unsafe_code)]
impl Strings {
    /// # Safety
    ///
    /// `list` points to C strings and then a null, all of which last as long as the process.
    pub(crate) unsafe fn at(list: *const *const c_char) -> Self {
        Self(list)
    }
}

#[allow(unsafe_code)]
impl Iterator for Strings {
    type Item = &'static CStr;

    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: the list is as `at` demands, and this never moves past its null.
        unsafe {
            let first = self.0.read();
            if first.is_null() {
                return None;
            }
            self.0 = self.0.add(1);
            Some(CStr::from_ptr(first))
        }
    }
}
