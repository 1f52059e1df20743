//! The functions that an expression can call, a table for each topic.

mod cluster;
mod conversions;
mod format;
mod lists;
mod measures;
mod strings;
mod time;

use std::ops::RangeInclusive;

pub use self::cluster::SCORES;
use super::cost::CostTracker;
use super::fault::Fault;
use super::value::Value;
use super::{Dialect, Scores};
use crate::text::{nearest, quoted};

const TABLES: [&[Function]; 7] = [
    cluster::FUNCTIONS,
    conversions::FUNCTIONS,
    format::FUNCTIONS,
    lists::FUNCTIONS,
    measures::FUNCTIONS,
    strings::FUNCTIONS,
    time::FUNCTIONS,
];

const STEPS_PER_CALL: usize = 2;

type Body = fn(Call<'_>) -> Result<Value, Fault>;

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub dialect: Dialect,
    style: Style,
    /// How many arguments go between the parentheses.
    arity: RangeInclusive<usize>,
    /// The time that a call takes whatever its arguments, in steps.
    overhead: usize,
    body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Global,
    Method,
}

const fn global(name: &'static str, arity: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, dialect: Dialect::Original, style: Style::Global, arity, overhead: STEPS_PER_CALL, body }
}

const fn method(name: &'static str, arity: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, dialect: Dialect::Original, style: Style::Method, arity, overhead: STEPS_PER_CALL, body }
}

/// The function that a call means, or why there is none. `macros` are further names that it may be a typo for.
pub fn find(name: &str, style: Style, arguments: usize, macros: &[&'static str]) -> Result<&'static Function, String> {
    let functions = || TABLES.into_iter().flatten();
    let named = || functions().filter(|function| function.name == name);
    match (named().find(|function| function.style == style), named().next()) {
        (Some(function), _) if function.arity.contains(&arguments) => Ok(function),
        (Some(_), _) => Err(format!("{name}() does not take {arguments} argument(s)")),
        (None, Some(_)) if style == Style::Global => Err(format!("{name}() is a method: write x.{name}(...)")),
        (None, Some(_)) => Err(format!("{name}() is not a method: write {name}(x)")),
        (None, None) => {
            let known = functions().map(|function| function.name).chain(macros.iter().copied());
            let hint = nearest(name, known).map(|near| format!("; did you mean {near}?")).unwrap_or_default();
            Err(format!("unknown function {}{hint}", quoted(name)))
        }
    }
}

impl Function {
    /// Marks a function that parses or allocates, and so takes as long as this many steps more.
    const fn slow(self, steps: usize) -> Self {
        Self { overhead: self.overhead + steps, ..self }
    }

    const fn extended(self) -> Self {
        Self { dialect: Dialect::Extended, ..self }
    }

    /// Whether argument 1 is a regular expression.
    pub fn takes_pattern(&self) -> bool {
        matches!(self.name, "matches" | "find" | "findAll")
    }

    /// Pays for one pass over each argument. A function that does more pays for that itself.
    pub fn call(&self, call: Call<'_>) -> Result<Value, Fault> {
        call.arguments.iter().try_for_each(|argument| call.cost.read(argument))?;
        call.cost.add_overhead(self.overhead);
        (self.body)(call)
    }
}

pub struct Call<'a> {
    /// A method's receiver comes first.
    pub arguments: &'a [Value],
    pub scores: Scores<'a>,
    pub cost: &'a mut CostTracker,
}

impl<'a> Call<'a> {
    fn value(&self, index: usize) -> &'a Value {
        self.arguments.get(index).unwrap_or(&Value::Null)
    }

    fn text(&self, index: usize) -> Result<&'a str, Fault> {
        self.value(index).to_text()
    }

    fn list(&self, index: usize) -> Result<&'a [Value], Fault> {
        match self.value(index) {
            Value::List(items) => Ok(items),
            other => Err(other.is_not("a list")),
        }
    }

    /// `None` if the argument is left out.
    fn int(&self, index: usize) -> Result<Option<i64>, Fault> {
        match self.arguments.get(index) {
            None => Ok(None),
            Some(Value::Int(number)) => Ok(Some(*number)),
            Some(other) => Err(other.is_not("an int")),
        }
    }
}
