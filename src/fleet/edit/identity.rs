//! `metadata.uid`, which tells an object from an earlier one of the same name.

use crate::proto::ObjectMeta;

pub fn uid(metadata: Option<&ObjectMeta>) -> Option<&str> {
    metadata.map(|metadata| metadata.uid.as_str()).filter(|uid| !uid.is_empty())
}

/// Whether the object was deleted and made again where it comes from. A missing uid matches any.
pub fn is_recreated(stated: Option<&ObjectMeta>, stored: Option<&ObjectMeta>) -> bool {
    uid(stated).zip(uid(stored)).is_some_and(|(stated, stored)| stated != stored)
}

/// A statement with no uid leaves the stored one, so that a successor can still be recognized.
pub fn keep_uid(stated: Option<&mut ObjectMeta>, stored: Option<&ObjectMeta>) {
    if let Some((stated, stored)) = stated.zip(uid(stored))
        && stated.uid.is_empty()
    {
        stated.uid = stored.into();
    }
}
