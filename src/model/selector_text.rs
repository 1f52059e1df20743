//! Selectors as kubectl's `-l` takes them, such as `env=prod,region in (eu,us),!legacy`.

use std::str::FromStr;

use super::{Refusal, Requirement, Selector, limits, syntax::check_value};
use crate::proto::{self as pb, requirement::Operator};
use crate::text::quoted;

impl FromStr for Selector {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        if text.len() > limits::SELECTOR_TEXT_BYTES {
            return Err(Refusal::too_large(format!(
                "is longer than the limit of {} bytes",
                limits::SELECTOR_TEXT_BYTES
            )));
        }
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_list = false;
        let separates = |character| {
            in_list = character == '(' || (in_list && character != ')');
            character == ',' && !in_list
        };
        let terms: Vec<&str> = text.split(separates).map(str::trim).collect();
        Refusal::past_limit(terms.len(), limits::TERMS)?;
        terms.into_iter().map(parse_term).collect::<Result<_, _>>().map(Self)
    }
}

fn parse_term(term: &str) -> Result<Requirement, Refusal> {
    let refuse = |why: &str| Refusal::invalid(format!("cannot read the term {}: {why}", quoted(term)));
    let (key, operator, values) = split_term(term)
        .ok_or_else(|| refuse("write key=value, key!=value, key in (a,b), key notin (a,b), key or !key"))?;
    let values = values.into_iter().map(|value| value.trim().to_owned()).collect();
    let message = pb::Requirement { key: key.trim().into(), operator: operator.into(), values };
    Requirement::parse(&message, check_value)
        .map_err(|refusal| refuse(&format!("{}: {}", refusal.field, refusal.message)))
}

fn split_term(term: &str) -> Option<(&str, Operator, Vec<&str>)> {
    if let Some((head, list)) = term.split_once('(') {
        let (key, operator) = match head.trim_end().rsplit_once(char::is_whitespace)? {
            (key, "in") => (key, Operator::In),
            (key, "notin") => (key, Operator::NotIn),
            _ => return None,
        };
        return Some((key, operator, list.strip_suffix(')')?.split(',').collect()));
    }
    let signs =
        [("!=", Operator::NotIn), ("==", Operator::In), ("=", Operator::In), (">", Operator::Gt), ("<", Operator::Lt)];
    let compared = signs.into_iter().find_map(|(sign, operator)| {
        let (key, value) = term.split_once(sign)?;
        Some((key, operator, vec![value]))
    });
    compared.or(Some(match term.strip_prefix('!') {
        Some(key) => (key, Operator::DoesNotExist, vec![]),
        None => (term, Operator::Exists, vec![]),
    }))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn each_form_selects_as_in_kubectl() {
        let labels = BTreeMap::from([("env".to_owned(), "prod".to_owned()), ("cores".to_owned(), "016".to_owned())]);
        for (text, matches) in [
            ("", true),
            ("env=prod", true),
            ("env == prod", true),
            ("env!=prod", false),
            ("zone!=a", true),
            ("env in (dev, prod),cores>15", true),
            ("env notin (dev,prod)", false),
            ("env,!zone", true),
            ("cores<16", false),
            ("env>1", false),
        ] {
            assert_eq!(text.parse::<Selector>().unwrap().matches(&labels), matches, "{text}");
        }
    }

    #[test]
    fn a_slip_is_refused_rather_than_matching_something_else() {
        for text in
            ["env=prod,", "env prod", "env In (a)", "env in (a", "env=a=b", "=prod", "env=prod region=eu", "n>x"]
        {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn any_text_is_refused_or_reads_back_the_same(text in "([a-b1 ,=!<()é]| in | notin ){0,7}") {
            if let Ok(selector) = text.parse::<Selector>() {
                let written: Vec<_> = selector.0.iter().map(ToString::to_string).collect();
                prop_assert_eq!(written.join(",").parse(), Ok(selector));
            }
        }
    }
}
