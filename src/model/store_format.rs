//! The versions of what a store may hold. `docs/storage.md` lists what each one adds.

/// A release refuses a store whose format is later than its own [`StoreFormat::LATEST`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoreFormat(pub i64);

impl StoreFormat {
    pub const FIRST: Self = Self(1);
    pub const LATEST: Self = Self(1);
}
