//! Walks the tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cost::CostTracker;
use super::expression::{Access, Element, Expression, Macro};
use super::fault::Fault;
use super::library::Call;
use super::value::{Key, Value};
use super::{Scores, Subject, operators};

pub struct Interpreter<'a> {
    variables: Vec<Value>,
    scores: Scores<'a>,
    cost: CostTracker,
}

impl<'a> Interpreter<'a> {
    pub fn new(subject: &Subject, scores: Scores<'a>) -> Self {
        Self { variables: vec![subject.value()], scores, cost: CostTracker::default() }
    }

    pub fn cost(&self) -> usize {
        self.cost.total()
    }

    pub fn value(&mut self, expression: &Expression) -> Result<Value, Fault> {
        self.cost.spend(1)?;
        match expression {
            Expression::Literal(value) => Ok(value.clone()),
            Expression::Variable(slot) => {
                self.variables.get(*slot).cloned().ok_or(Fault::Undefined("unbound variable"))
            }
            Expression::List(items) => items.iter().filter_map(|item| self.element(item).transpose()).collect(),
            Expression::Map(entries) => self.map(entries),
            Expression::Member { container, key, access } => self.member(container, key, *access),
            Expression::Not(operand) => Ok(Value::Bool(!self.holds(operand)?)),
            Expression::Negate(operand) => operators::negate(&self.value(operand)?),
            Expression::Binary(operator, operands) => {
                let [left, right] = &**operands;
                operator.apply(&self.value(left)?, &self.value(right)?, &mut self.cost)
            }
            Expression::All(operands) => all(operands.iter().map(|operand| self.holds(operand))),
            Expression::Any(operands) => any(operands.iter().map(|operand| self.holds(operand))),
            Expression::Conditional(operands) => {
                let [condition, then, otherwise] = &**operands;
                if self.holds(condition)? { self.value(then) } else { self.value(otherwise) }
            }
            Expression::Call(function, arguments) => {
                let arguments = arguments.iter().map(|argument| self.value(argument)).collect::<Result<Vec<_>, _>>()?;
                function.call(Call { arguments: &arguments, scores: self.scores, cost: &mut self.cost })
            }
            Expression::Fallback { operands, unwrap } => {
                let [optional, fallback] = &**operands;
                match self.value(optional)?.to_optional()? {
                    Some(value) if *unwrap => Ok(value),
                    Some(value) => Ok(Value::optional(Some(value))),
                    None => self.value(fallback),
                }
            }
            Expression::Macro { kind, range, filter, body } => {
                self.comprehension(*kind, range, filter.as_deref(), body)
            }
        }
    }

    fn holds(&mut self, expression: &Expression) -> Result<bool, Fault> {
        self.value(expression)?.to_bool()
    }

    fn element(&mut self, item: &Element) -> Result<Option<Value>, Fault> {
        let value = self.value(&item.value)?;
        if item.optional { value.to_optional() } else { Ok(Some(value)) }
    }

    fn map(&mut self, entries: &[(Expression, Element)]) -> Result<Value, Fault> {
        let mut map = BTreeMap::new();
        for (key, item) in entries {
            let key = self.value(key)?;
            self.cost.read(&key)?;
            let key = key.to_key().ok_or_else(|| key.is_not("a map key"))?;
            map.extend(self.element(item)?.map(|value| (key, value)));
        }
        Ok(Value::Map(Arc::new(map)))
    }

    fn member(&mut self, container: &Expression, key: &Expression, access: Access) -> Result<Value, Fault> {
        let container = self.value(container)?;
        let key = self.value(key)?;
        self.cost.read(&key)?;
        let found = match &container {
            // Once a path has an optional step, the steps after it are optional too.
            Value::Optional(None) => None,
            Value::Optional(Some(inner)) => look_up_if_present(inner, &key)?,
            _ if access == Access::Required => return look_up(&container, &key),
            _ => look_up_if_present(&container, &key)?,
        };
        Ok(if access == Access::Test { found.is_some().into() } else { Value::optional(found) })
    }

    fn comprehension(
        &mut self,
        kind: Macro,
        range: &Expression,
        filter: Option<&Expression>,
        body: &Expression,
    ) -> Result<Value, Fault> {
        let range = self.value(range)?;
        match kind {
            Macro::All => all(self.items(range)?.iter().map(|item| self.holds_for(item, body))),
            Macro::Exists => any(self.items(range)?.iter().map(|item| self.holds_for(item, body))),
            Macro::ExistsOne => Ok(Value::Bool(self.kept(range, Some(body))?.len() == 1)),
            Macro::Filter => Ok(Value::List(self.kept(range, Some(body))?)),
            Macro::Map => self.kept(range, filter)?.iter().map(|item| self.value_for(item, body)).collect(),
            Macro::OptMap => {
                range.to_optional()?.map(|item| self.value_for(&item, body)).transpose().map(Value::optional)
            }
            Macro::OptFlatMap => range.to_optional()?.map_or(Ok(range), |item| self.value_for(&item, body)),
        }
    }

    /// A list's items, or a map's keys in order.
    fn items(&mut self, range: Value) -> Result<Arc<[Value]>, Fault> {
        match range {
            Value::List(items) => self.cost.spend(items.len()).map(|()| items),
            Value::Map(entries) => self.cost.spend(entries.len()).map(|()| entries.keys().map(Key::to_value).collect()),
            other => Err(other.is_not("a list or a map")),
        }
    }

    fn kept(&mut self, range: Value, filter: Option<&Expression>) -> Result<Arc<[Value]>, Fault> {
        let items = self.items(range)?;
        let Some(filter) = filter else { return Ok(items) };
        let keep = |item: &Value| self.holds_for(item, filter).map(|holds| holds.then(|| item.clone())).transpose();
        items.iter().filter_map(keep).collect()
    }

    fn holds_for(&mut self, item: &Value, body: &Expression) -> Result<bool, Fault> {
        self.value_for(item, body)?.to_bool()
    }

    fn value_for(&mut self, item: &Value, body: &Expression) -> Result<Value, Fault> {
        self.variables.push(item.clone());
        let value = self.value(body);
        self.variables.pop();
        value
    }
}

fn all(operands: impl Iterator<Item = Result<bool, Fault>>) -> Result<Value, Fault> {
    any_is_true(operands.map(|operand| operand.map(|holds| !holds))).map(|any_fails| Value::Bool(!any_fails))
}

fn any(operands: impl Iterator<Item = Result<bool, Fault>>) -> Result<Value, Fault> {
    any_is_true(operands).map(Value::Bool)
}

/// CEL's logic is commutative: one true operand settles the result, whatever errors come before or after it.
fn any_is_true(operands: impl Iterator<Item = Result<bool, Fault>>) -> Result<bool, Fault> {
    let mut first_fault = None;
    for operand in operands {
        match operand {
            Ok(true) => return Ok(true),
            Ok(false) => {}
            Err(fault @ Fault::TooCostly { .. }) => return Err(fault),
            Err(fault) => first_fault = first_fault.or(Some(fault)),
        }
    }
    first_fault.map_or(Ok(false), Err)
}

/// As in OCM, a value that is neither a list nor a map just lacks the member.
fn look_up_if_present(container: &Value, key: &Value) -> Result<Option<Value>, Fault> {
    match look_up(container, key) {
        Err(fault @ Fault::Type { .. }) if matches!(container, Value::List(_)) => Err(fault),
        found => Ok(found.ok()),
    }
}

fn look_up(container: &Value, key: &Value) -> Result<Value, Fault> {
    match (container, key.to_key()) {
        (Value::Map(entries), Some(key)) => entries.get(&key).cloned().ok_or_else(|| {
            Fault::NoSuchKey(match key {
                Key::Bool(holds) => holds.to_string().into(),
                Key::Integer(number) => number.to_string().into(),
                Key::String(text) => text,
            })
        }),
        (Value::List(items), Some(Key::Integer(index))) => {
            usize::try_from(index).ok().and_then(|index| items.get(index)).cloned().ok_or(Fault::OutOfRange(index))
        }
        (Value::Map(_), _) => Err(key.is_not("a map key")),
        (Value::List(_), _) => Err(key.is_not("an index")),
        _ => Err(container.is_not("a list or a map")),
    }
}
