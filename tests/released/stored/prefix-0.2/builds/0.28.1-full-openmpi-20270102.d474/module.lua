-- What horovod/0.28.1-full-openmpi-20270102.d474 sets. Read by the modulefile.lua beside it.

-- set by the stack's conda packages
setenv("MKL_INTERFACE_LAYER", "LP64,GNU")
setenv("XML_CATALOG_FILES", "file:///sw/horovod/builds/0.28.1-full-openmpi-20270102.d474/env/etc/xml/catalog file:///etc/xml/catalog")

-- the build that is loaded
setenv("HVDKIT_BUILD", "/sw/horovod/builds/0.28.1-full-openmpi-20270102.d474")

-- Python with Horovod
prepend_path("PATH", "/sw/horovod/builds/0.28.1-full-openmpi-20270102.d474/env/bin")

-- a framework in ~/.local would hide the one that was built for
setenv("PYTHONNOUSERSITE", "1")

-- from the site file
setenv("NCCL_DEBUG", "INFO")

-- hvdkit, for those who have none of their own
append_path("PATH", "/sw/horovod/tool/bin")

-- What `hvdkit tune --apply` kept holds only in a Slurm job that is laid out like the one it was measured in.
-- It replaces no variable. HVDKIT_TUNED lists those that it set, for unloading; HVDKIT_TUNING=off sets none.
local function env(name)
    return os.getenv(name) or ""
end

-- Each partition's tuning is a Tcl file of three plain lines, which both module systems read.
local function tuned_settings()
    local folder = "/sw/horovod/tuning/0.28.1-full-openmpi/event-loop"
    local gpus = env("SLURM_GPUS_ON_NODE") .. env("SLURM_JOB_GPUS") .. env("SLURM_STEP_GPUS") ~= "" and 1 or 0
    local this_job = ('set tuned_for [list "%s" %s "%s" %d]'):format(
        env("SLURM_JOB_PARTITION"), env("SLURM_NTASKS_PER_NODE"), env("SLURM_CPUS_PER_TASK"), gpus)
    for name in require("lfs").dir(folder) do
        local file = name:find("%.tcl$") and io.open(folder .. "/" .. name)
        local text = file and file:read("*a") or ""
        if file then
            file:close()
        end
        if text:find("set tuned_format 1\n", 1, true) and text:find(this_job, 1, true) then
            return text:match("set tuned_settings (%b[])")
        end
    end
end

local applied = {}
if mode() == "unload" then
    for name, value in env("HVDKIT_TUNED"):gmatch("([^;=]+)=([^;]*)") do
        if env(name) == value then
            setenv(name, value)
        end
        table.insert(applied, name .. "=" .. value)
    end
elseif mode() == "load" and env("SLURM_JOB_PARTITION") ~= "" and env("HVDKIT_TUNING") ~= "off" then
    -- A missing folder or a damaged file must not break the module.
    local readable, settings = pcall(tuned_settings)
    for name, value in (readable and settings or ""):gmatch('([%w_]+) "([^"]*)"') do
        if env(name) == "" then
            setenv(name, value)
            table.insert(applied, name .. "=" .. value)
        end
    end
end
if #applied > 0 then
    setenv("HVDKIT_TUNED", table.concat(applied, ";"))
end

-- For `hvdkit list` and `hvdkit remove`, where the site allows it. HVDKIT_USAGE=off records nothing.
if mode() == "load" and env("HVDKIT_USAGE") ~= "off" then
    pcall(function()
        local job_id = os.getenv("SLURM_JOB_ID") or env("PBS_JOBID")
        require("lfs").mkdir(table.concat({ "/sw/horovod/usage/0.28.1-full-openmpi-20270102.d474", os.date("%Y-%m-%d"), env("USER"), job_id }, ","))
    end)
end
