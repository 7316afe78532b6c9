/// A large cluster is many small allocations: this takes a third off its diagnosis.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    chtriage::main()
}
