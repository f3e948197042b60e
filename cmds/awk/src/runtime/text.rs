//! Shared byte strings that are one pointer wide and one allocation each.

#![expect(unsafe_code, reason = "no safe string is this small and can also grow in place")]

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::cell::Cell;
use std::ops::Deref;
use std::ptr::NonNull;
use std::rc::Rc;

use super::chars::Marks;

/// The start of an allocation. `capacity` bytes follow it, of which `length` are initialised.
struct Header {
    owners: Cell<usize>,
    length: Cell<usize>,
    capacity: usize,
    /// How many of the first bytes are known to be ASCII, as far as this can count.
    ascii: Cell<u32>,
    is_pinned: Cell<bool>,
    marks: Cell<Option<Rc<Marks>>>,
}

/// A reference-counted string. It is changed in place when it has one owner.
pub struct Text(NonNull<Header>);

fn layout(capacity: usize) -> Layout {
    Layout::from_size_align(size_of::<Header>() + capacity, align_of::<Header>())
        .expect("a string that is in memory has a layout")
}

impl Text {
    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        let mut text = Self::with_capacity(bytes.len());
        text.append(bytes);
        text
    }

    fn with_capacity(least: usize) -> Self {
        // The allocator rounds up to this anyway.
        let capacity = (least + 8).next_multiple_of(16) - 8;
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(unsafe { alloc(layout(capacity)) }.cast::<Header>())
            .unwrap_or_else(|| handle_alloc_error(layout(capacity)));
        let header = Header {
            owners: 1.into(),
            length: 0.into(),
            capacity,
            ascii: 0.into(),
            is_pinned: false.into(),
            marks: None.into(),
        };
        // SAFETY: the allocation is large enough and aligned for a header.
        unsafe { start.write(header) };
        Self(start)
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: the header lives as long as any owner, and is only ever shared.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn data(&self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    /// Replaces the content.
    #[inline(always)]
    pub fn set(&mut self, bytes: &[u8]) {
        let header = self.header();
        // A short string must not keep a large buffer alive in an array.
        if header.owners.get() == 1 && header.capacity.wrapping_sub(bytes.len()) < 512 {
            header.length.set(0);
            header.ascii.set(0);
            header.marks.set(None);
            self.append(bytes);
        } else {
            *self = Self::new(bytes);
        }
    }

    #[inline(always)]
    pub fn append(&mut self, bytes: &[u8]) {
        let length = self.len();
        if self.header().owners.get() > 1 || length + bytes.len() > self.header().capacity {
            self.reallocate(bytes.len());
        }
        // SAFETY: there is room, and as the only owner is borrowed mutably, `bytes` lies elsewhere.
        unsafe { self.data().add(length).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.header().length.set(length + bytes.len());
        self.header().is_pinned.set(false);
    }

    #[cold]
    fn reallocate(&mut self, further: usize) {
        let mut larger = Self::with_capacity(self.len() + self.len() / 2 + further);
        larger.append(self);
        larger.header().ascii.set(self.header().ascii.get());
        larger.header().marks.set(self.header().marks.take());
        *self = larger;
    }

    /// The answer is remembered, so a loop over a string's characters stays linear.
    #[inline]
    pub fn is_ascii(&self) -> bool {
        let known = self.header().ascii.get() as usize;
        let rest = &self[known..];
        if rest.first().is_some_and(|byte| !byte.is_ascii()) {
            return false;
        }
        let run = if rest.is_ascii() {
            rest.len()
        } else {
            rest.iter().take_while(|byte| byte.is_ascii()).count()
        };
        self.header().ascii.set(u32::try_from(known + run).unwrap_or(u32::MAX));
        run == rest.len()
    }

    pub fn marks(&self) -> Rc<Marks> {
        let mut marks = self.header().marks.take().unwrap_or_default();
        Rc::make_mut(&mut marks).cover(self);
        self.header().marks.set(Some(marks.clone()));
        marks
    }

    /// Whether a [`Value::Index`](super::value::Value::Index) has been used as a string, by any owner.
    /// On an empty input it marks a missing field instead.
    #[inline]
    pub fn is_pinned(&self) -> bool {
        self.header().is_pinned.get()
    }

    #[inline]
    pub fn pin(&self) -> &Self {
        self.header().is_pinned.set(true);
        self
    }

    #[inline(never)]
    fn free(&mut self) {
        self.header().marks.set(None);
        // SAFETY: the last owner is being dropped, and this is the layout that was allocated.
        unsafe { dealloc(self.0.as_ptr().cast(), layout(self.header().capacity)) };
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: these bytes are initialised, and change only through a sole, mutable owner.
        unsafe { std::slice::from_raw_parts(self.data(), self.header().length.get()) }
    }
}

impl Clone for Text {
    #[inline]
    fn clone(&self) -> Self {
        self.header().owners.update(|owners| owners + 1);
        Self(self.0)
    }
}

impl Drop for Text {
    #[inline]
    fn drop(&mut self) {
        match self.header().owners.get() {
            1 => self.free(),
            owners => self.header().owners.set(owners - 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_never_shows_through_another_owner() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut pairs = vec![(Text::new(b""), Vec::new()); 4];
        for _ in 0..5000 {
            let bytes = vec![rng.u8(..160); rng.usize(..2000) >> rng.u32(..11)];
            let (index, other) = (rng.usize(..4), pairs[rng.usize(..4)].clone());
            let (text, model) = &mut pairs[index];
            match rng.u8(..3) {
                0 => (*text, *model) = other,
                1 => (_, *model) = (text.set(&bytes), bytes),
                _ => (_, _) = (text.append(&bytes), model.extend(&bytes)),
            }
            for (text, model) in &pairs {
                assert_eq!((&text[..], text.is_ascii()), (&model[..], model.is_ascii()));
            }
        }
    }
}
