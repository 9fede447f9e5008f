//! Tokens, and what they cost.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::session::config::{Money, Price};

/// Numbers of tokens. No token is of two kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tokens {
    /// Those that the model was sent, apart from the cache's.
    pub input: u64,
    /// Those that it wrote, its reasoning included.
    pub output: u64,
    /// Those that came from the provider's cache.
    pub cache_read: u64,
    /// Those that went into it.
    pub cache_write: u64,
}

impl Tokens {
    /// The numbers of the four kinds, in the order of the fields.
    pub fn new([input, output, cache_read, cache_write]: [u64; 4]) -> Self {
        Self { input, output, cache_read, cache_write }
    }

    fn kinds(self) -> [u64; 4] {
        [self.input, self.output, self.cache_read, self.cache_write]
    }

    /// All kinds together.
    pub fn total(self) -> u64 {
        self.kinds().into_iter().fold(0, u64::saturating_add)
    }

    /// These and `other` together.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        self.each_with(other, u64::saturating_add)
    }

    /// What these have more of than `other`.
    #[must_use]
    pub fn beyond(self, other: Self) -> Self {
        self.each_with(other, u64::saturating_sub)
    }

    fn each_with(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        let (own, other) = (self.kinds(), other.kinds());
        Self::new(core::array::from_fn(|kind| combine(own[kind], other[kind])))
    }
}

/// What has been spent. Prices are applied when it is read, so a price that is added later holds
/// for what was spent before.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    /// The tokens whose cost the provider did not report, by model.
    by_model: BTreeMap<String, Tokens>,
    /// The others, and their cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    reported: Option<(Tokens, Money)>,
}

impl Spend {
    /// These tokens of `model`, with their cost if the provider has reported one.
    pub fn new(model: &str, tokens: Tokens, reported: Option<Money>) -> Self {
        match reported {
            Some(money) => Self { reported: Some((tokens, money)), ..Self::default() },
            None => Self { by_model: [(model.into(), tokens)].into(), reported: None },
        }
    }

    /// Whether nothing has been.
    pub fn is_empty(&self) -> bool {
        self.by_model.is_empty() && self.reported.is_none()
    }

    /// Adds `other` to this.
    pub fn add(&mut self, other: &Self) {
        for (model, tokens) in &other.by_model {
            let own = self.by_model.entry(model.clone()).or_default();
            *own = own.plus(*tokens);
        }
        if let Some((tokens, money)) = other.reported {
            let (own, paid) = self.reported.unwrap_or_default();
            self.reported = Some((own.plus(tokens), Money(paid.0.saturating_add(money.0))));
        }
    }

    /// Its tokens, and what they cost at `prices`.
    pub fn cost(&self, prices: &BTreeMap<String, Price>) -> Cost {
        const MILLION: u128 = 1_000_000;
        let (mut tokens, reported) = self.reported.unwrap_or_default();
        let (mut sum, mut unpriced) = (u128::from(reported.0) * MILLION, Vec::new());
        for (model, spent) in &self.by_model {
            tokens = tokens.plus(*spent);
            // Of two names that both begin the model's, the longer one sorts later.
            let price = prices.iter().rfind(|(name, _)| model.starts_with(*name));
            let price = price.map(|(_, price)| *price).unwrap_or_default();
            let rates = [price.input, price.output, price.cache_read, price.cache_write];
            for (count, rate) in spent.kinds().into_iter().zip(rates) {
                match rate {
                    Some(rate) => sum = sum.saturating_add(u128::from(count) * u128::from(rate.0)),
                    None if count > 0 && !unpriced.contains(model) => unpriced.push(model.clone()),
                    None => {}
                }
            }
        }
        Cost { tokens, known: Money(u64::try_from(sum / MILLION).unwrap_or(u64::MAX)), unpriced }
    }
}

/// Some tokens, with their cost as far as that is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cost {
    /// The tokens.
    pub tokens: Tokens,
    /// The cost of those that have a price.
    pub known: Money,
    /// The models of the others.
    pub unpriced: Vec<String>,
}

impl Cost {
    /// The whole cost, if that is known.
    pub fn money(&self) -> Option<Money> {
        self.unpriced.is_empty().then_some(self.known)
    }

    /// The cost in words, which say so if it is not known.
    pub fn money_in_words(&self) -> String {
        match (self.money(), self.known) {
            (Some(money), _) => format!("{money}"),
            (None, Money(0)) => "unknown".into(),
            (None, known) => format!("over {known}"),
        }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tokens, cost {}", self.tokens.total(), self.money_in_words())
    }
}
