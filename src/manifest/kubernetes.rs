//! Tells a misspelt field of Kubernetes from an irrelevant one, by playing the tree to `k8s-openapi`'s types.
//!
//! Each type gives its deserializer the names of its fields. Only names and shapes are checked: the values have no
//! bearing on scheduling, and what is built from them is thrown away.

use std::fmt::Display;

use serde::de::{
    self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor,
    value::{MapDeserializer, SeqDeserializer},
};

use super::{field::Field, syntax::Node};
use crate::model::Refusal;

/// Picks out the fields that Berth has read, and so checked, already.
pub type IsRead<'a> = &'a dyn Fn(&str) -> bool;
pub type Check = fn(&Field, IsRead) -> Result<(), Refusal>;

pub const NONE_READ: IsRead = &|_| false;

pub fn check<T: DeserializeOwned>(source: &Field, is_read: IsRead) -> Result<(), Refusal> {
    T::deserialize(Player { field: *source, is_read }).map(drop).map_err(|Mismatch(refusal)| refusal)
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Mismatch(#[from] Refusal);

impl de::Error for Mismatch {
    fn custom<T: Display>(message: T) -> Self {
        Self(Refusal::invalid(message.to_string()))
    }
}

struct Player<'a> {
    field: Field<'a>,
    is_read: IsRead<'a>,
}

fn play(field: Field<'_>) -> Player<'_> {
    Player { field, is_read: NONE_READ }
}

impl IntoDeserializer<'_, Mismatch> for Player<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Player<'_> {
    type Error = Mismatch;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        let unread = unread(&self, names)?;
        visitor.visit_map(MapDeserializer::new(unread.into_iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_map(MapDeserializer::new(self.field.entries()?.map(|(key, value)| (key, play(value)))))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_seq(SeqDeserializer::new(self.field.items()?.map(play)))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.field.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Mismatch> {
        match (name, self.field.node) {
            // The one free-form value, in managedFields.
            ("FieldsV1", Node::Map(_)) => visitor.visit_newtype_struct(().into_deserializer()),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.field.text()?;
        visitor.visit_bool(false)
    }

    fn deserialize_i32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_i64(visitor)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.field.text()?;
        visitor.visit_i64(0)
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        // Of the types that are written as text, only a time can refuse it.
        visitor.visit_str(self.field.text()?).map_err(|_: Mismatch| self.field.is_not("a time").into())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct tuple tuple_struct enum identifier ignored_any
    }
}

/// Not generic, so that it is compiled once and not for each of Kubernetes' types.
fn unread<'a>(player: &'a Player<'a>, names: &[&str]) -> Result<Vec<(&'a str, Player<'a>)>, Refusal> {
    let fields = player.field.fields()?.filter(|(name, _)| !(player.is_read)(name));
    let known = |(name, field): (&'a str, Field<'a>)| {
        if names.contains(&name) { Ok((name, play(field))) } else { Err(field.unknown(name, names.iter().copied())) }
    };
    fields.map(known).collect()
}
