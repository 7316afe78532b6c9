//! Turns the list of sources into types, so that a source and its rows cannot be mismatched.

/// For each `Name(argument: Type) => module` it makes `Source::Name`, `Reading::Name`, and the
/// accessor `Readings::module`.
macro_rules! sources {
    ($($name:ident $(($($argument:ident: $type:ty),+))? => $module:ident,)+) => {
        $(pub mod $module;)+

        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Source {
            $($name $(($($type),+))?,)+
        }

        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Reading {
            /// The server lacks the feature. That is noted, and leaves the status alone.
            Absent(String),
            $($name($module::Output),)+
        }

        /// Numbers the sources, so that a reading is found without a search.
        enum Number {
            $($name,)+
        }

        impl Source {
            pub const TERMS: &[&Terms] = &[$(&$module::SOURCE.terms,)+];

            /// The sources that take no argument.
            pub fn plain() -> impl Iterator<Item = Self> {
                [$(support::registry::sources!(@plain $name $($($argument)+)?),)+].into_iter().flatten()
            }

            fn number(&self) -> usize {
                match self {
                    $(Self::$name { .. } => Number::$name as usize,)+
                }
            }

            /// What it reads on a server where there is nothing to show.
            pub fn nothing(&self) -> Reading {
                match self {
                    $(Self::$name { .. } => ($module::SOURCE.nothing)()
                        .map_or_else(|| Reading::Absent("it is not simulated".into()), Reading::$name),)+
                }
            }

            async fn read(&self, server: &Server<'_>) -> support::server::Read<Reading> {
                match self {
                    $(Self::$name $(($($argument),+))? => {
                        Box::pin($module::read(server $($(, $argument)+)?)).await.map(Reading::$name)
                    })+
                }
            }
        }

        impl Reading {
            /// Roughly how many rows it holds.
            pub fn rows(&self) -> usize {
                match self {
                    Self::Absent(_) => 1,
                    $(Self::$name(output) => ($module::SOURCE.rows)(output),)+
                }
            }

            fn gauges(&self, note: &mut dyn FnMut(Gauge, u64)) {
                match self {
                    Self::Absent(_) => {}
                    $(Self::$name(output) => ($module::SOURCE.gauges)(output, note),)+
                }
            }
        }

        impl Readings {
            $(#[inline] pub fn $module(&self $($(, $argument: $type)+)?) -> crate::model::Seen<'_, &$module::Output> {
                self.seen(&Source::$name $(($($argument),+))?, |reading| {
                    if let Reading::$name(output) = reading { Some(output) } else { None }
                })
            })+
        }
    };
    (@plain $name:ident) => { Some(Self::$name) };
    (@plain $name:ident $($argument:ident)+) => { None };
}

pub(crate) use sources;
