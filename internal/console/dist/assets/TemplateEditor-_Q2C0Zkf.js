import{Ct as e,Ht as t,It as g,Lt as T,M,Pn as a,Tt as o,Zt as s,_,at as l,b,ct as d,dr as f,dt as p,h,hr as m,n,vt as c,w,wt as u,y,yt as x}from"./index-BGYhvIpK.js";import{t as S}from"./Bench-CYOMGXau.js";import{t as C}from"./source-P0p5GzwB.js";import{n as v,r,t as E}from"./usePreview-CzkT7b50.js";import{t as D}from"./values-DOVAc4kZ.js";import{t as O}from"./Review-czNNI3Nz.js";import{n as k,t as A}from"./ReadOnly-CXhygmlY.js";import{t as j}from"./SaveBar-hUJaGs0_.js";import{t as i}from"./Snippet-CTvNL0LJ.js";var N=m(f(),1),P=`apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: my-template
spec:
  version: 1
  comment: A namespace for one team, with a quota
  parameters:
    - key: team
      type: string
      title: Team
      description: Also the name of the **namespace**.
      span: 2
      default: shop
    - key: pods
      type: number
      title: Most pods
      span: 2
      min: 1
      default: 20
  groups:
    - name: team
      body: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: {{ .team }}
        ---
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: team
          namespace: {{ .team }}
        spec:
          hard:
            pods: {{ .pods | quote }}
`,F=a();function I(){let{name:t,version:g}=o({from:`/edit/template`}),[T,a]=[l(`template`,t,P,Number(g??0)),d()],s=1+Math.max(0,...(a.data??[]).filter(({metadata:e})=>e.name===t).map(({spec:e})=>e.version)),f=t?`template ${t} from ${new C(T.data??``).textAt([`spec`,`version`])}`:`template`,[p,h]=[M(`publish`),k(`template`,t)];return F.jsx(_,{title:t?`New version of ${t}`:`New template`,under:t?F.jsx(e,{to:`/templates/$name`,params:{name:t},children:t}):F.jsx(e,{to:`/templates`,children:`Templates`}),children:h?F.jsx(A,{lock:h}):p?F.jsx(b,{query:a,children:e=>F.jsx(b,{query:T,children:g=>F.jsx(L,{id:f,initial:t?new C(g).with([`spec`,`version`],String(s)).with([`spec`,`comment`],``).text:g,templates:e},f)})}):F.jsx(y,{children:`Writing a template takes the role author.`})})}function L({id:e,initial:T,templates:M}){let a=n(e),o=a.value??T,[_,l]=N.useState({}),[d,f]=N.useState({}),[m,w]=N.useState(),[y,k]=N.useState(),A=u(),i=v({text:o,values:D(_,m),searches:d},async({text:e,values:t,searches:g},T)=>{let M={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:t}};return x(p.POST(`/v1/previews/cluster`,{signal:T,body:{cluster:M,searches:g,draft:await c(e)}}))}),P=i.data?.entries??void 0;P&&P!==m&&w(P);let I=new C(o).textAt([`metadata`,`name`]),L=M.some(({metadata:e,status:t})=>e.name===I&&t.clusters>0),z=e=>()=>void c(o).then(t=>k({file:t,publish:e}));return F.jsxs(F.Fragment,{children:[F.jsxs(`div`,{className:`split`,children:[F.jsx(S,{text:o,onChange:a.set,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:i.data}),F.jsx(h,{title:`Preview`,children:F.jsx(b,{query:i,children:e=>F.jsxs(g,{defaultValue:`form`,children:[F.jsxs(g.List,{mb:`md`,children:[F.jsx(g.Tab,{value:`form`,children:`Form`}),F.jsx(g.Tab,{value:`manifests`,children:`Manifests`})]}),F.jsxs(g.Panel,{value:`form`,children:[!e.entries?.length&&F.jsx(s,{c:`dimmed`,children:`There are no fields to show.`}),F.jsx(r,{entries:e.entries??[],values:_,errors:E(e),onChange:({key:e},t)=>l({..._,[e]:t}),onSearch:(e,t)=>f({...d,[e]:t})})]}),F.jsx(g.Panel,{value:`manifests`,children:F.jsx(R,{preview:e})})]})})})]}),F.jsxs(j,{draft:a,children:[F.jsx(t,{variant:`filled`,onClick:z(!0),children:`Publish…`}),L&&F.jsx(t,{onClick:z(!1),children:`What would this draft do to the fleet?`})]}),y&&(y.publish?F.jsx(O,{title:`Publish ${I}`,verb:`Publish`,change:{files:[y.file]},onClose:()=>k(void 0),onStarted:a.discard,onReleased:()=>void A({to:`/templates/$name`,params:{name:I}})}):F.jsx(O,{title:`If all its clusters moved to this draft`,change:{files:[y.file],upgrade:{}},onClose:()=>k(void 0)}))]})}function R({preview:e}){return F.jsxs(T,{gap:`xs`,children:[F.jsx(s,{c:`dimmed`,children:e.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`}),F.jsx(w,{problems:e.problems?.map(e=>({...e,cluster:void 0}))}),e.sections?.map(({name:e,yaml:t})=>F.jsx(i,{label:e,text:`# ${e}
${t}`},e))]})}export{I as TemplateEditor};