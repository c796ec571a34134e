include(CMakeFindDependencyMacro)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/sluice-targets.cmake")

# A component's package is looked for only if the component is asked for.
include("${CMAKE_CURRENT_LIST_DIR}/components/components.cmake")
foreach(sluice_component IN LISTS sluice_FIND_COMPONENTS)
  sluice_add_component(${sluice_component} sluice_problem)
  if(NOT sluice_problem)
    set(sluice_${sluice_component}_FOUND TRUE)
    continue()
  endif()
  set(sluice_${sluice_component}_FOUND FALSE)
  if(sluice_FIND_REQUIRED_${sluice_component})
    set(sluice_FOUND FALSE)
    string(APPEND sluice_NOT_FOUND_MESSAGE "${sluice_problem}\n")
  endif()
endforeach()
