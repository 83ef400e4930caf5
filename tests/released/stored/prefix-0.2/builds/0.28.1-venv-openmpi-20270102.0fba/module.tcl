# What horovod/0.28.1-venv-openmpi-20270102.0fba sets. Read by the modulefile beside it.

# the build that is loaded
setenv HVDKIT_BUILD "/sw/horovod/builds/0.28.1-venv-openmpi-20270102.0fba"

# Python with Horovod
prepend-path PATH "/sw/venv/bin"

# from the site file
setenv NCCL_DEBUG "INFO"

# hvdkit, for those who have none of their own
append-path PATH "/sw/horovod/tool/bin"

# What `hvdkit tune --apply` kept holds only in a Slurm job that is laid out like the one it was measured in.
# It replaces no variable. HVDKIT_TUNED lists those that it set, for unloading; HVDKIT_TUNING=off sets none.
proc hvdkit_env {name} {
    if {[info exists ::env($name)]} {
        return $::env($name)
    }
    return ""
}
set applied {}
if {[module-info mode remove]} {
    foreach pair [split [hvdkit_env HVDKIT_TUNED] ";"] {
        lassign [split $pair =] name value
        if {[hvdkit_env $name] eq $value} {
            setenv $name $value
        }
        lappend applied $pair
    }
} elseif {[hvdkit_env SLURM_JOB_PARTITION] ne "" && [hvdkit_env HVDKIT_TUNING] ne "off"} {
    set gpus [expr {"[hvdkit_env SLURM_GPUS_ON_NODE][hvdkit_env SLURM_JOB_GPUS][hvdkit_env SLURM_STEP_GPUS]" ne ""}]
    set job [list [hvdkit_env SLURM_JOB_PARTITION] [hvdkit_env SLURM_NTASKS_PER_NODE] [hvdkit_env SLURM_CPUS_PER_TASK] $gpus]
    set folder "/sw/horovod/tuning/0.28.1-venv-openmpi/event-loop"
    foreach file [lsort [glob -nocomplain -directory $folder *.tcl]] {
        # A damaged file must not break the module.
        if {![catch {source $file; expr {$tuned_format == 1 && $tuned_for eq $job}} fits] && $fits} {
            foreach {name value} $tuned_settings {
                if {[hvdkit_env $name] eq ""} {
                    setenv $name $value
                    lappend applied "$name=$value"
                }
            }
            break
        }
    }
}
if {[llength $applied]} {
    setenv HVDKIT_TUNED [join $applied ";"]
}

# For `hvdkit list` and `hvdkit remove`, where the site allows it. HVDKIT_USAGE=off records nothing.
set usage "/sw/horovod/usage"
if {[module-info mode load] && [hvdkit_env HVDKIT_USAGE] ne "off" && [file writable $usage]} {
    catch {
        set job_id [hvdkit_env [expr {[hvdkit_env SLURM_JOB_ID] ne "" ? "SLURM_JOB_ID" : "PBS_JOBID"}]]
        set day [clock format [clock seconds] -format %Y-%m-%d]
        file mkdir "$usage/[join [list "0.28.1-venv-openmpi-20270102.0fba" $day [hvdkit_env USER] $job_id] ,]"
    }
}
