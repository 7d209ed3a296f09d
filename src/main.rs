fn main() -> std::process::ExitCode {
    ramekin::cli::main()
}
