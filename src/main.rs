fn main() -> std::process::ExitCode {
    chtriage::main()
}
