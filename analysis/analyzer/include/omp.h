/* The routines of the OpenMP API, for analyzing a project where clang has no omp.h of its own.
 * Nothing is linked against these declarations. */
#ifndef CORETRACE_OMP_H
#define CORETRACE_OMP_H

#ifdef __cplusplus
#define CORETRACE_OMP_DEFAULT = omp_null_allocator
extern "C" {
#else
#define CORETRACE_OMP_DEFAULT
#endif

typedef __UINTPTR_TYPE__ omp_uintptr_t;
typedef __INTPTR_TYPE__ omp_intptr_t;
typedef struct omp_lock_t { void *opaque; } omp_lock_t;
typedef struct omp_nest_lock_t { void *opaque; } omp_nest_lock_t;
typedef struct omp_depend_t { void *opaque; } omp_depend_t;
typedef omp_uintptr_t omp_event_handle_t;

typedef enum omp_sched_t {
    omp_sched_static = 1, omp_sched_dynamic, omp_sched_guided, omp_sched_auto,
    omp_sched_monotonic = 0x80000000u
} omp_sched_t;

typedef enum omp_proc_bind_t {
    omp_proc_bind_false, omp_proc_bind_true, omp_proc_bind_primary,
    omp_proc_bind_master = omp_proc_bind_primary, omp_proc_bind_close, omp_proc_bind_spread
} omp_proc_bind_t;

typedef enum omp_sync_hint_t {
    omp_sync_hint_none = 0, omp_sync_hint_uncontended = 1, omp_sync_hint_contended = 2,
    omp_sync_hint_nonspeculative = 4, omp_sync_hint_speculative = 8,
    omp_lock_hint_none = 0, omp_lock_hint_uncontended = 1, omp_lock_hint_contended = 2,
    omp_lock_hint_nonspeculative = 4, omp_lock_hint_speculative = 8
} omp_sync_hint_t, omp_lock_hint_t;

typedef enum omp_pause_resource_t { omp_pause_soft = 1, omp_pause_hard } omp_pause_resource_t;

typedef enum omp_memspace_handle_t {
    omp_default_mem_space, omp_large_cap_mem_space, omp_const_mem_space, omp_high_bw_mem_space,
    omp_low_lat_mem_space
} omp_memspace_handle_t;

typedef enum omp_allocator_handle_t {
    omp_null_allocator, omp_default_mem_alloc, omp_large_cap_mem_alloc, omp_const_mem_alloc,
    omp_high_bw_mem_alloc, omp_low_lat_mem_alloc, omp_cgroup_mem_alloc, omp_pteam_mem_alloc,
    omp_thread_mem_alloc
} omp_allocator_handle_t;

typedef enum omp_alloctrait_key_t {
    omp_atk_sync_hint = 1, omp_atk_alignment, omp_atk_access, omp_atk_pool_size, omp_atk_fallback,
    omp_atk_fb_data, omp_atk_pinned, omp_atk_partition
} omp_alloctrait_key_t;

typedef enum omp_alloctrait_value_t {
    omp_atv_default = -1, omp_atv_false, omp_atv_true, omp_atv_contended = 3, omp_atv_uncontended,
    omp_atv_serialized, omp_atv_sequential = omp_atv_serialized, omp_atv_private, omp_atv_all,
    omp_atv_thread, omp_atv_pteam, omp_atv_cgroup, omp_atv_default_mem_fb, omp_atv_null_fb,
    omp_atv_abort_fb, omp_atv_allocator_fb, omp_atv_environment, omp_atv_nearest, omp_atv_blocked,
    omp_atv_interleaved
} omp_alloctrait_value_t;

typedef struct omp_alloctrait_t { omp_alloctrait_key_t key; omp_uintptr_t value; } omp_alloctrait_t;

/* Threads, teams and tasks. */
void omp_set_num_threads(int);
int omp_get_num_threads(void);
int omp_get_max_threads(void);
int omp_get_thread_num(void);
int omp_get_thread_limit(void);
int omp_in_parallel(void);
void omp_set_dynamic(int);
int omp_get_dynamic(void);
int omp_get_cancellation(void);
void omp_set_nested(int);
int omp_get_nested(void);
void omp_set_schedule(omp_sched_t, int);
void omp_get_schedule(omp_sched_t *, int *);
int omp_get_supported_active_levels(void);
void omp_set_max_active_levels(int);
int omp_get_max_active_levels(void);
int omp_get_level(void);
int omp_get_active_level(void);
int omp_get_ancestor_thread_num(int);
int omp_get_team_size(int);
void omp_set_num_teams(int);
int omp_get_num_teams(void);
int omp_get_max_teams(void);
int omp_get_team_num(void);
void omp_set_teams_thread_limit(int);
int omp_get_teams_thread_limit(void);
int omp_get_max_task_priority(void);
int omp_in_final(void);
int omp_in_explicit_task(void);
void omp_fulfill_event(omp_event_handle_t);
int omp_pause_resource(omp_pause_resource_t, int);
int omp_pause_resource_all(omp_pause_resource_t);
void omp_display_env(int);
double omp_get_wtime(void);
double omp_get_wtick(void);

/* Affinity. */
omp_proc_bind_t omp_get_proc_bind(void);
int omp_get_num_places(void);
int omp_get_place_num(void);
int omp_get_place_num_procs(int);
void omp_get_place_proc_ids(int, int *);
int omp_get_partition_num_places(void);
void omp_get_partition_place_nums(int *);
void omp_set_affinity_format(const char *);
__SIZE_TYPE__ omp_get_affinity_format(char *, __SIZE_TYPE__);
void omp_display_affinity(const char *);
__SIZE_TYPE__ omp_capture_affinity(char *, __SIZE_TYPE__, const char *);

/* Locks. */
void omp_init_lock(omp_lock_t *);
void omp_init_lock_with_hint(omp_lock_t *, omp_sync_hint_t);
void omp_destroy_lock(omp_lock_t *);
void omp_set_lock(omp_lock_t *);
void omp_unset_lock(omp_lock_t *);
int omp_test_lock(omp_lock_t *);
void omp_init_nest_lock(omp_nest_lock_t *);
void omp_init_nest_lock_with_hint(omp_nest_lock_t *, omp_sync_hint_t);
void omp_destroy_nest_lock(omp_nest_lock_t *);
void omp_set_nest_lock(omp_nest_lock_t *);
void omp_unset_nest_lock(omp_nest_lock_t *);
int omp_test_nest_lock(omp_nest_lock_t *);

/* Devices. */
int omp_get_num_procs(void);
void omp_set_default_device(int);
int omp_get_default_device(void);
int omp_get_num_devices(void);
int omp_get_device_num(void);
int omp_is_initial_device(void);
int omp_get_initial_device(void);
void *omp_target_alloc(__SIZE_TYPE__, int);
void omp_target_free(void *, int);
int omp_target_is_present(const void *, int);
int omp_target_is_accessible(const void *, __SIZE_TYPE__, int);
int omp_target_memcpy(void *, const void *, __SIZE_TYPE__, __SIZE_TYPE__, __SIZE_TYPE__, int, int);
int omp_target_memcpy_rect(void *, const void *, __SIZE_TYPE__, int, const __SIZE_TYPE__ *,
                           const __SIZE_TYPE__ *, const __SIZE_TYPE__ *, const __SIZE_TYPE__ *,
                           const __SIZE_TYPE__ *, int, int);
int omp_target_associate_ptr(const void *, const void *, __SIZE_TYPE__, __SIZE_TYPE__, int);
int omp_target_disassociate_ptr(const void *, int);
void *omp_get_mapped_ptr(const void *, int);

/* Memory. */
omp_allocator_handle_t omp_init_allocator(omp_memspace_handle_t, int, const omp_alloctrait_t *);
void omp_destroy_allocator(omp_allocator_handle_t);
void omp_set_default_allocator(omp_allocator_handle_t);
omp_allocator_handle_t omp_get_default_allocator(void);
void *omp_alloc(__SIZE_TYPE__, omp_allocator_handle_t CORETRACE_OMP_DEFAULT);
void *omp_aligned_alloc(__SIZE_TYPE__, __SIZE_TYPE__, omp_allocator_handle_t CORETRACE_OMP_DEFAULT);
void *omp_calloc(__SIZE_TYPE__, __SIZE_TYPE__, omp_allocator_handle_t CORETRACE_OMP_DEFAULT);
void *omp_aligned_calloc(__SIZE_TYPE__, __SIZE_TYPE__, __SIZE_TYPE__,
                         omp_allocator_handle_t CORETRACE_OMP_DEFAULT);
void *omp_realloc(void *, __SIZE_TYPE__, omp_allocator_handle_t CORETRACE_OMP_DEFAULT,
                  omp_allocator_handle_t CORETRACE_OMP_DEFAULT);
void omp_free(void *, omp_allocator_handle_t CORETRACE_OMP_DEFAULT);

#ifdef __cplusplus
}
#endif
#undef CORETRACE_OMP_DEFAULT
#endif
