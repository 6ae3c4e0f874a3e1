//! The heads of the JSON fields that a thread has read, and which one came after which.
//!
//! A field's head is all between the value before it and its own, such as `, "Owner": `. A producer writes
//! its fields in much the same order each time. So one comparison with the head that came next last time
//! mostly does for checking the syntax, finding the end of the name and looking the name up.

use foldhash::HashMap;
use wide::u8x16;

use super::json_key::Key;
use crate::records::attr::Names;

/// A field with a longer head is read in full each time.
const MAX_HEAD_BYTES: usize = 48;
/// Many times the attributes of a pool. Past it, all are forgotten.
const MAX_HEADS: usize = 8192;
const MAX_DEPTH: usize = super::skim::MAX_DEPTH as usize;

/// A head that has been read, or the place before an object.
#[derive(Clone, Copy)]
pub struct HeadId(u16);

impl HeadId {
    pub fn before_object(depth: u8) -> Self {
        Self(depth.into())
    }

    /// After a head that there was no room for.
    const UNKNOWN: Self = Self(MAX_DEPTH as u16);
}

/// It fills one line of the processor's cache.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Head {
    text: [u8; MAX_HEAD_BYTES],
    /// A bit for each byte of `text` that is in use.
    used: u64,
    key: Key,
    num_bytes: u8,
    next: HeadId,
}

impl Head {
    /// Longer than any, so no text starts with it.
    const NONE: Self = Self { text: [0; _], used: u64::MAX, key: Key::Unwanted, num_bytes: u8::MAX, next: HeadId(0) };

    fn of(text: &[u8], key: Key) -> Self {
        let mut head = Self { used: (1 << text.len()) - 1, key, num_bytes: text.len() as u8, ..Self::NONE };
        head.text[..text.len()].copy_from_slice(text);
        head
    }

    #[inline(always)]
    fn starts(&self, bytes: &[u8]) -> bool {
        let Some(ahead) = bytes.first_chunk::<MAX_HEAD_BYTES>() else { return self.starts_short(bytes) };
        let (ahead, own) = (ahead.as_chunks().0, self.text.as_chunks().0);
        let same = |part: usize| {
            let same = u8x16::from_array(ahead[part]).simd_eq(u8x16::from_array(own[part]));
            u64::from(same.to_bitmask()) << (16 * part)
        };
        // Few heads reach the third part.
        let unproven = self.used & !(same(0) | same(1));
        unproven == 0 || unproven & !same(2) == 0
    }

    #[inline(never)]
    fn starts_short(&self, bytes: &[u8]) -> bool {
        self.text.get(..self.num_bytes.into()).is_some_and(|text| bytes.starts_with(text))
    }
}

#[derive(Default)]
pub struct Heads {
    /// The places before an object of each depth come first, and then [`HeadId::UNKNOWN`].
    heads: Vec<Head>,
    ids: HashMap<Box<[u8]>, HeadId>,
    /// Of the names that the keys were looked up in.
    names_revision: Option<u64>,
}

impl Heads {
    /// To be called before each record.
    pub fn prepare_for(&mut self, names: &Names) {
        if self.names_revision != Some(names.revision()) || self.heads.len() == MAX_HEADS {
            let heads = vec![Head::NONE; MAX_DEPTH + 1];
            *self = Self { heads, ids: HashMap::default(), names_revision: Some(names.revision()) };
        }
    }

    /// Follows the heads that last came after `previous` for as long as the text at `at` has them, and returns both anew.
    /// `value` takes a field's key and the place after its head. It returns the place after the value, or `None` to stop.
    ///
    /// A head that opens an object is only ever learnt after the place before one, so it is expected nowhere else.
    #[inline(always)]
    pub fn follow(
        &self,
        bytes: &[u8],
        (mut previous, mut at): (HeadId, usize),
        mut value: impl FnMut(Key, usize) -> Option<usize>,
    ) -> (HeadId, usize) {
        let heads = self.heads.as_slice();
        let mut id = heads[usize::from(previous.0)].next;
        while let Some(head) = heads.get(usize::from(id.0))
            && bytes.get(at..).is_some_and(|ahead| head.starts(ahead))
            && let Some(end) = value(head.key, at + usize::from(head.num_bytes))
        {
            (previous, id, at) = (id, head.next, end);
        }
        (previous, at)
    }

    /// `text` is a well-formed head that came after `previous`.
    pub fn learn(&mut self, previous: HeadId, text: &[u8], key: impl FnOnce() -> Key) -> (HeadId, Key) {
        let id = match self.ids.get(text) {
            Some(id) => *id,
            None if text.len() > MAX_HEAD_BYTES || self.heads.len() == MAX_HEADS => return (HeadId::UNKNOWN, key()),
            None => {
                let id = HeadId(self.heads.len() as u16);
                self.heads.push(Head::of(text, key()));
                self.ids.insert(text.into(), id);
                id
            }
        };
        self.heads[usize::from(previous.0)].next = id;
        (id, self.heads[usize::from(id.0)].key)
    }
}
