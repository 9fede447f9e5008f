//! One contract, run against both runtimes on real processes.

#[path = "runtime_contract/city.rs"]
mod city;
#[path = "runtime_contract/lifecycle.rs"]
mod lifecycle;
#[path = "runtime_contract/ownership.rs"]
mod ownership;
#[path = "runtime_contract/panes.rs"]
mod panes;
#[path = "runtime_contract/readiness.rs"]
mod readiness;
#[path = "runtime_contract/terminal.rs"]
mod terminal;

macro_rules! contract {
    ($($module:ident::$case:ident,)*) => {
        mod subprocess {
            $(#[test]
            fn $case() {
                let test = concat!("subprocess::", stringify!($case));
                crate::city::run(gc_core::config::RuntimeKind::Subprocess, test, crate::$module::$case);
            })*
        }
        mod tmux {
            $(#[test]
            #[ignore = "needs tmux"]
            fn $case() {
                let test = concat!("tmux::", stringify!($case));
                crate::city::run(gc_core::config::RuntimeKind::Tmux, test, crate::$module::$case);
            })*
        }
    };
}

contract! {
    lifecycle::an_exit_leaves_its_status_and_last_output,
    lifecycle::a_killed_agent_is_reported_and_reaped,
    lifecycle::what_the_keeper_outlasts_still_ends_its_command,
    lifecycle::stop_ends_the_whole_tree,
    lifecycle::the_agent_of_a_killed_keeper_gets_no_twin,
    lifecycle::stop_lets_an_agent_shut_down,
    lifecycle::leftovers_end_with_the_remains,
    lifecycle::a_run_that_was_seen_to_end_leaves_nothing_to_its_successor,
    lifecycle::another_process_adopts_a_session,
    lifecycle::a_killed_starter_leaves_nothing_unlisted,
    lifecycle::exits_are_reported_beyond_the_descriptor_limit,
    lifecycle::bad_starts_are_refused_and_leave_nothing,
    ownership::one_of_many_threads_gets_a_name,
    ownership::one_of_many_processes_gets_a_name,
    ownership::a_stale_tag_never_reaches_a_successor,
    ownership::similar_names_and_cities_stay_apart,
    ownership::a_copied_city_owns_nothing,
    ownership::a_reused_pid_is_left_alone,
    ownership::deleted_records_are_an_error_and_no_death,
    ownership::a_damaged_record_is_an_error,
    readiness::a_start_waits_for_the_agents_process,
    readiness::the_wait_ends_at_its_limit_a_cancellation_or_a_death,
    readiness::a_wrapper_that_outlives_its_agent_has_ended,
    readiness::a_wrapper_may_start_its_agent_again_or_end_with_it,
    terminal::the_environment_is_exactly_the_spawns,
    terminal::a_linked_directory_keeps_its_name,
    terminal::nudges_arrive_whole,
    terminal::long_lines_reach_a_program_that_reads_lines,
    terminal::output_is_activity_and_can_be_peeked,
}
